"""Karpenter's controller, its catalogues and its launches."""

import json
import random
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from decisions.cluster.prices import OfferingKey, PriceList, Prices
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.detect.karpenter.launches import tracking
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.karpenter import metrics
from decisions.karpenter.messages import read_karpenter_log
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files import read_uploads
from tests import builders as b
from tests.cases.scoring import CASES

TYPE, ZONE, CAPACITY = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone", "karpenter.sh/capacity-type"
EC2 = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
AUTO = {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}
AKS = {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"}
CLASS = b.manifest("EC2NodeClass", "default", status={"subnets": [{"zone": "eu-west-1a"}, {"zone": "eu-west-1b"}]})
IMAGE = "public.ecr.aws/karpenter/controller:1.8.2@sha256:abc"
SOLD_OUT = (
    "InsufficientInstanceCapacity: We currently do not have sufficient c5.large capacity in the Availability Zone you "
    "requested (eu-west-1a)."
)
PRICES = PriceList(hourly={"c5.large": 0.085, "m5.large": 0.096}, spot={"m5.large": 0.03})
TAINT = b.taint("node.cilium.io/agent-not-ready")


def among(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def pool(*requirements, reference=EC2):
    spec = {"template": {"spec": {"nodeClassRef": reference, "requirements": list(requirements)}}}
    return b.manifest("NodePool", "default", spec=spec)


def controller(image=IMAGE, name="controller", labels=None, renewed=0, env=None, args=(), state=None):
    variables = [{"name": key, "value": value} for key, value in (env or {}).items()]
    main = b.container("0", "0", name, env=variables, args=list(args)) | {"image": image}
    made = b.pod("scaler-0", on="system", namespace="infra", containers=[main], labels=labels or {})
    if state:
        made["status"]["containerStatuses"] = [{"name": name, "state": {"waiting": {"reason": state}}}]
    lease = {"holderIdentity": "scaler-0_1f", "renewTime": b.ago(renewed)}
    return [made, b.manifest("Lease", "karpenter-leader-election", "infra", spec=lease)]


def deployment(name, image, replicas):
    made = b.controller("Deployment", name, replicas=replicas, namespace="infra")
    made["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return made


def claim(name, age, reached=("Launched", "Registered", "Initialized"), allows=("on-demand",), **spec):
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": b.ago(age, -30)} for kind in reached]
    labels = {"karpenter.sh/nodepool": "default", TYPE: "m5.large", ZONE: "eu-west-1a", CAPACITY: "on-demand"}
    spec |= {"nodeClassRef": EC2, "requirements": [among(TYPE, "c5.large", "m5.large"), among(CAPACITY, *allows)]}
    status = {"providerID": f"aws:///eu-west-1a/i-{name}", "nodeName": name, "conditions": conditions}
    status |= {"capacity": {"cpu": "2", "memory": "7577Mi"}, "allocatable": {"cpu": "1930m", "memory": "6903Mi"}}
    return b.manifest("NodeClaim", name, labels=labels, age=age, spec=spec, status=status)


def said(kind, name, reason, message, age):
    made = b.event(name, reason, message, first=age, last=age)
    made["metadata"]["name"] += f".{age}"
    made["involvedObject"]["kind"] = kind
    return made | {"source": {"component": "karpenter"}}


def nominated(name, age, pod="web-1"):
    return said("Pod", pod, "Nominated", f"Pod should schedule on: nodeclaim/{name}", age)


def refused(age):
    return said("NodeClaim", "default-gone", "InsufficientCapacityError", SOLD_OUT, age)


def log(*records):
    lines = ({"level": "ERROR", "time": b.ago(age), "logger": "controller", **keys} for age, keys in records)
    return tuple(read_karpenter_log("\n".join(map(json.dumps, lines))))


def catalogue(*items, **fields):
    context = karpenter_context(b.context(*items, **fields))
    return context.catalogue_of(context.pools["default"])


def findings(*items, **fields):
    return [f"{one.cause} {one.certainty}" for one in b.explain(pool(), CLASS, *items, **fields).findings]


def recording(name):
    folders = sorted((CASES / "karpenter" / "recordings" / name).iterdir())
    frames = [read_uploads([(one.name, one.read_bytes()) for one in folder.iterdir()]) for folder in folders]
    return [replace(one, timed=True) for one in frames]


@pytest.mark.parametrize(
    ("fields", "version", "modelled"),
    [
        ({}, "1.8.2", "1.8"),
        ({"image": "mirror.example:5000/karpenter/controller:v0.37.0"}, "0.37.0", "1.0"),
        ({"image": "example.com/k:1.20.0", "labels": {"app.kubernetes.io/name": "karpenter"}}, "1.20.0", "1.14"),
        ({"image": "example.com/found-by-its-lease:2026"}, None, "1.14"),
    ],
)
def test_the_controller_is_found(fields, version, modelled):
    analysis = b.explain(pool(), controller(**fields))
    (found,) = analysis.autoscalers
    assert (found.pod, found.state, found.version, found.modelled_as) == (
        "infra/scaler-0",
        "running",
        version,
        modelled,
    )
    assert any(gap.code == "version" for gap in analysis.gap_details) is (modelled != "1.8")


def test_flags_override_variables_and_secrets_are_dropped():
    env = {"PREFERENCE_POLICY": "Respect", "FEATURE_GATES": "SpotToSpotConsolidation=true", "TOKEN": "secret"}
    made = controller(env=env, args=["--preference-policy", "Ignore", "--bootstrap-token=secret"])
    context = b.context(made)
    assert context.karpenter.settings.ignores_preferences
    assert context.karpenter.settings.spot_to_spot
    assert "secret" not in repr(context.cluster.karpenter_pods)
    older = controller(image=IMAGE.replace("1.8.2", "1.2.0"), env={"PREFERENCE_POLICY": "Ignore"})
    assert not b.context(older).karpenter.settings.ignores_preferences


@pytest.mark.parametrize(
    ("items", "kinds"),
    [
        ([controller("example.com/karpenter-exporter:1.0.0")[0]], ["cluster-autoscaler"]),
        ([b.autoscaler(), CLASS, deployment("karpenter", IMAGE, 0), controller()[1]], ["cluster-autoscaler"]),
        ([pool(), deployment("old", "k8s.io/cluster-autoscaler:v1.30.0", 0)], ["karpenter"]),
        ([b.autoscaler(), pool(), controller()], ["cluster-autoscaler", "karpenter"]),
    ],
)
def test_what_is_left_over_is_no_autoscaler(items, kinds):
    analysis = b.explain(items)
    assert [one.kind for one in analysis.autoscalers] == kinds
    assert ("Karpenter" in " ".join(analysis.gaps)) is ("karpenter" in kinds)


@pytest.mark.parametrize("reference", [AUTO, AKS])
def test_a_hidden_controller_is_never_down(reference):
    assert b.explain(pool(reference=reference), controller(renewed=90)[1]).autoscaler.state == "hidden"


DENIED = {
    "error": 'User "k" cannot list resource "nodeclaims" in API group "karpenter.sh"',
    "message": "Failed to watch",
}
FAILED_RUN = {"message": "Reconciler error", "controller": "provisioner", "error": "creating node claim, denied"}


@pytest.mark.parametrize(
    ("items", "records", "state", "words"),
    [
        (controller(renewed=5), [], "down", "kubectl -n infra rollout restart deployment/scaler"),
        (controller(state="CrashLoopBackOff"), [], "down", "CrashLoopBackOff"),
        ([deployment("nodes", IMAGE, 0)], [], "down", "kubectl -n infra scale deployment/nodes"),
        (controller(renewed=90, env={"DISABLE_LEADER_ELECTION": "true"}), [], "unknown", ""),
        (controller(), [(0, DENIED)], "failing", "--resource=nodeclaims.karpenter.sh"),
        (controller(), [(10, DENIED)], "running", ""),
        (controller(), [(1, FAILED_RUN), (0, FAILED_RUN)], "failing", "creating node claim"),
        (controller(), [(0, FAILED_RUN)], "running", ""),
        (controller(), [(2, FAILED_RUN), (1, FAILED_RUN), (0, {"message": "created nodeclaim"})], "running", ""),
    ],
)
def test_faults(items, records, state, words):
    analysis = b.explain(pool(), items, karpenter_log=log(*records))
    assert analysis.autoscaler.state == state
    assert words in repr(analysis.findings) if words else not analysis.findings


def test_a_kubeconfig_alone_gives_a_partial_catalogue():
    found = catalogue(pool(among(TYPE, "c6g.2xlarge", "m5.typo")), CLASS, claim("default-a", 5))
    sizes = {one.name: (one.allocatable["cpu"], one.labels["kubernetes.io/arch"]) for one in found.types}
    assert sizes == {"c5.large": (1930, "amd64"), "m5.large": (1930, "amd64"), "c6g.2xlarge": (7910, "arm64")}
    assert not found.is_whole
    (size,) = catalogue(pool(among(TYPE, "Standard_D4s_v5"), reference=AKS), b.node("a")).types
    assert (size.allocatable["cpu"], size.labels["karpenter.azure.com/sku-memory"]) == (3860, "16384")


PREFIX = "karpenter_cloudprovider_instance_type_"
METRICS = "\n".join(
    [
        f'{PREFIX}cpu_cores{{instance_type="m5.large"}} 2',
        f'{PREFIX}memory_bytes{{instance_type="m5.large"}} 8.589934592e+09',
        f'{PREFIX}offering_available{{capacity_type="spot",instance_type="m5.large",zone="eu-west-1a"}} 1',
        f'{PREFIX}offering_available{{capacity_type="spot",instance_type="m5.large",zone="eu-west-1b"}} 0',
        f'{PREFIX}offering_available{{capacity_type="reserved",instance_type="m5.large",zone="eu-west-1a"}} 0',
        f'{PREFIX}offering_price_estimate{{capacity_type="spot",instance_type="m5.large",zone="eu-west-1a"}} 0.04',
        f'{PREFIX}offering_price_estimate{{capacity_type="spot",instance_type="m5.large",zone="eu-west-1b"}} NaN',
    ]
)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_metrics_give_types_availability_and_prices(ending):
    found = catalogue(pool(), CLASS, karpenter_metrics=METRICS.replace("\n", ending))
    assert found.is_whole
    assert found.types[0].allocatable["memory"] == 6903 << 20
    assert found.types[0].offerings == (("eu-west-1a", "spot", 0.04, True), ("eu-west-1b", "spot", None, False))
    assert not catalogue(pool(), CLASS, claim("default-a", 5), karpenter_metrics=METRICS).is_whole


def test_metrics_past_the_limit_are_a_gap(monkeypatch):
    monkeypatch.setattr(metrics, "LONGEST_METRICS", 10)
    assert "were not read" in " ".join(b.explain(pool(), CLASS, karpenter_metrics=METRICS).gaps)


def test_a_price_names_its_source():
    measured = {OfferingKey(name, "a", "spot"): 0.04 for name in ("m5.large", "r5.large")}
    prices = Prices(PRICES, "configuration", measured)
    assert prices.of("m5.large", "a", "spot") == (0.03, "USD", "configuration")
    assert prices.of("r5.large", "a", "spot") == (0.04, "USD", "metrics")
    assert prices.of("r5.large", "b", "spot") is None
    assert Prices(PriceList(currency="EUR"), "file", measured).of("r5.large", "a", "spot") is None


@pytest.mark.parametrize(("version", "mebibytes"), [("1.0.5", 6903), ("1.8.2", 7026)])
def test_real_memory_corrects_the_estimate(version, mebibytes):
    labels = {"karpenter.sh/nodepool": "default", "karpenter.sh/registered": "true", TYPE: "m5.large"}
    real = b.node("default-a", None, memory="7700Mi", labels=labels, age=4)
    found = catalogue(pool(), CLASS, claim("default-a", 5), real, controller(IMAGE.replace("1.8.2", version)))
    assert {one.name: one for one in found.types}["m5.large"].allocatable["memory"] == mebibytes << 20


@pytest.mark.parametrize(("age", "left_out"), [(1, [("eu-west-1a", "on-demand")]), (4, [])])
def test_a_refused_offering_is_left_out_for_three_minutes(age, left_out):
    (found,) = catalogue(pool(among(TYPE, "c5.large")), CLASS, refused(age)).types
    assert [one[:2] for one in found.offerings if not one.is_available] == left_out


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("healthy-cycle", ["ready", "ready"]),
        ("no-capacity", ["ready", "failed"]),
        ("never-joins", ["ready", "timed-out", "in-progress"]),
    ],
)
def test_launches_keep_their_ids_with_or_without_the_log(name, outcomes):
    frames = recording(name)
    bare = [replace(one, karpenter_log=None, replies=AwsReplies(), prices=None) for one in frames]
    whole, thin = b.explain_all(frames), b.explain_all(bare)
    last = [(one.id, one.outcome) for one in whole[-1].scale_ups]
    assert [outcome for _, outcome in last] == outcomes
    assert last == [(one.id, one.outcome) for one in thin[-1].scale_ups]
    assert {one.id for analysis in whole for one in analysis.scale_ups} == {key for key, _ in last}
    assert {gap.code for gap in thin[-1].gap_details} == {"log", "instance_types", "prices"}
    for analysis in (*whole, *thin):
        assert {"zone-imbalance", "capacity-fallback", "startup-not-declared"}.isdisjoint(
            one.cause for one in analysis.findings
        )
        assert "cluster-autoscaler.kubernetes.io" not in repr(analysis)


def test_a_launch_has_its_price_and_time_and_counts_in_its_zone():
    analysis = b.explain_all(recording("healthy-cycle")[:1])[0]
    launch = analysis.scale_ups[0].launches[0]
    assert (launch.instance_type, launch.zone, launch.hourly, launch.seconds_to_ready) == (
        *("c6a.xlarge", "us-west-2c", 0.153, 17),
    )
    assert sum(zone.nodes for zone in analysis.zones) == 4
    # The first node to be ready took all three pods.
    assert [one.pods for one in analysis.workload_zones] == [{"us-west-2a": 3, "us-west-2b": 0, "us-west-2c": 0}]


def test_memory_is_bounded_and_dropped_launches_stay_dropped(monkeypatch):
    monkeypatch.setattr(tracking, "MOST_CLAIMS", 5)
    ages = random.Random(13).sample(range(1, 170), 20)
    frame, memory = b.frame(pool(), [claim(f"default-{age}", age) for age in ages]), Memory()
    for _ in range(2):
        analysis, memory = analyse(frame, memory, Options())
        memory = msgspec.json.decode(msgspec.json.encode(memory), type=Memory)
        assert [one.id for one in analysis.scale_ups] == [f"karpenter/default-{age}" for age in sorted(ages)[4::-1]]
    assert not analyse(replace(frame, at=frame.at + timedelta(hours=4)), memory, Options())[0].scale_ups


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([claim("default-a", 1, allows=("spot", "on-demand"))], ["capacity-fallback possible"]),
        ([claim("default-a", 1), refused(2), nominated("default-gone", 2)], ["capacity-fallback confirmed"]),
        ([claim("default-a", 1), refused(2), nominated("default-gone", 2, "other-1")], []),
        ([claim("default-a", 1), refused(9), nominated("default-gone", 9)], []),
    ],
)
def test_capacity_fallback(items, expected):
    assert findings(items, nominated("default-a", 1), prices=PRICES) == expected


@pytest.mark.parametrize(
    ("declared", "pod", "expected"),
    [([], "web-1", ["startup-not-declared possible"]), ([TAINT], "web-1", []), ([], "other-1", [])],
)
def test_startup_not_declared(declared, pod, expected):
    first = [claim("default-a", 3, startupTaints=declared), b.node("default-a", None, taints=[TAINT], age=2)]
    second = [claim("default-b", 1, reached=["Launched"]), nominated("default-b", 1, pod)]
    assert findings(first, nominated("default-a", 3), second) == expected


def test_metrics_saved_without_their_comments_are_read():
    frame = read_uploads([("pool.json", json.dumps(pool()).encode()), ("metrics.txt", METRICS.encode())])
    assert metrics.read_karpenter_metrics(frame.karpenter_metrics).cpus == {"m5.large": 2}


def test_an_undeclared_startup_taint_is_one_finding_with_a_patch():
    first = [claim("default-a", 3), b.node("default-a", None, taints=[TAINT], age=2), nominated("default-a", 3)]
    second = [claim("default-b", 1, reached=["Launched"]), nominated("default-b", 1)]
    analysis, _ = analyse(b.frame(pool(), first, second), Memory(), Options())
    (found,) = [one for one in analysis.findings if one.cause == "startup-not-declared"]
    assert f'"startupTaints":[{{"key":"{TAINT["key"]}"' in found.fixes[0].command


@pytest.mark.parametrize("gate", [True, False])
def test_node_overlays_are_said_to_be_not_modelled(gate):
    frame = b.frame(pool(), controller(env={"FEATURE_GATES": f"NodeOverlay={gate}"}))
    assert any("NodeOverlays are not modelled" in gap for gap in analyse(frame, Memory(), Options())[0].gaps) is gate
