"""Seeded random nodes and pods that use every kind of placement rule."""

from decisions.cluster.names import HOSTNAME, ZONE
from tests.builders import REQUIRED, container, node, pod, spread, taint, term

ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
APPS = ("ant", "bee", "cat", "dog")


def random_node(rng, name):
    return node(
        name,
        zone=rng.choice(ZONES),
        cpu=rng.choice(["2", "4", "8"]),
        memory=rng.choice(["4Gi", "16Gi"]),
        labels={"disk": rng.choice(["ssd", "hdd"]), "rank": str(rng.randint(1, 5))},
        taints=[taint("team", "a", rng.choice(["NoSchedule", "PreferNoSchedule"]))] * (rng.random() < 0.25),
        resources={"example.com/widget": "2"} if rng.random() < 0.3 else {},
    )


def random_spec(rng, app, chance=0.2):
    """Keywords for `builders.pod`."""

    def sometimes():
        return rng.random() < chance

    main = container(f"{rng.choice([100, 300, 700, 1500])}m", f"{rng.choice([128, 1024, 3000])}Mi")
    spec, affinity = {"containers": [main]}, {}
    if sometimes():
        main["ports"] = [
            {"containerPort": 80, "hostPort": rng.choice([80, 81]), "protocol": rng.choice(["TCP", "UDP"])}
        ]
    if sometimes() and sometimes():
        main["resources"]["requests"]["example.com/widget"] = "1"
        main["resources"]["limits"] = {"example.com/widget": "1"}
    if sometimes():
        sidecar = {"restartPolicy": "Always"} if rng.random() < 0.5 else {}
        spec["initContainers"] = [container("900m", "64Mi", "init", **sidecar)]
    if rng.random() < 0.5:
        spec["tolerations"] = [{"key": "team", "operator": "Equal", "value": rng.choice("aab")}]
    if sometimes():
        spec["nodeSelector"] = {"disk": "ssd"}
    if sometimes():
        key, operator, values = rng.choice(
            [("rank", "Gt", ["2"]), (ZONE, "NotIn", [ZONES[0]]), ("gpu", "DoesNotExist", [])]
        )
        expression = {"key": key, "operator": operator, "values": values}
        affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}
    for kind in ("podAntiAffinity", "podAffinity"):
        if sometimes():
            affinity[kind] = {REQUIRED: [term(rng.choice([app, *APPS]), rng.choice([HOSTNAME, ZONE]))]}
    if sometimes():
        options = rng.choice([{}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}, {"minDomains": 4}])
        spec["topologySpreadConstraints"] = spread(app, rng.choice([HOSTNAME, ZONE]), rng.randint(1, 3), **options)
    return spec | {"affinity": affinity}


def random_pods(rng, app, count, on=None, chance=0.2, prefix=""):
    spec = random_spec(rng, app, chance)
    return [pod(f"{prefix}{app}-{number}", app=app, on=on, **spec) for number in range(count)]
