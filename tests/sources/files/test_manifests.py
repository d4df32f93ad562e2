import json
from contextlib import suppress
from random import Random

import pytest
import yaml

from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Weight
from decisions.sources.files import read_manifests
from tests.builders import container, controller, manifest, pod

TEMPLATE = {"spec": {"containers": [container()]}}


def read(*manifests):
    return read_manifests(yaml.safe_dump_all(manifests))


def remarks(weight, *manifests):
    return " ".join(remark.text for remark in read(*manifests).remarks if remark.weight is weight)


def test_a_cron_job_is_one_run_and_other_letter_case_is_read():
    run = {"jobTemplate": {"spec": {"parallelism": 3, "template": TEMPLATE}}}
    made = manifest("CronJob", "nightly", spec=run), manifest("Service", "web"), controller("deployment", "web")
    assert [(item.kind, item.spec.replicas) for item in read(*made).objects] == [("CronJob", 3), ("Deployment", None)]
    assert remarks(Weight.IGNORED, *made) == "No pod comes from: Service."


@pytest.mark.parametrize(
    ("spec", "roles"),
    [
        (
            {"specs": {"Master": {"template": TEMPLATE}, "Worker": {"replicas": 4, "template": TEMPLATE}}},
            {"master": 1, "worker": 4},
        ),
        (
            {
                "replicatedJobs": [
                    {"name": name, "replicas": 2, "template": {"spec": {"parallelism": width, "template": TEMPLATE}}}
                    for name, width in (("a", 1), ("b", 3))
                ]
            },
            {"a": 2, "b": 6},
        ),
        (
            {
                "replicas": 2,
                "leaderWorkerTemplate": {"size": 4, "leaderTemplate": TEMPLATE, "workerTemplate": TEMPLATE},
            },
            {"leadertemplate": 2, "workertemplate": 6},
        ),
    ],
)
def test_each_template_of_an_object_has_its_own_count(spec, roles):
    [made] = read(manifest("Custom", "train", spec=spec)).objects
    assert {role: one.replicas for role, one in made.roles.items()} == roles


def test_a_rollout_takes_the_template_that_it_refers_to():
    rollout = manifest("Rollout", "web", spec={"replicas": 5, "workloadRef": {"name": "web"}})
    made = read(rollout, controller("Deployment", "web", replicas=0)).objects
    assert [(one.spec.replicas, len(one.spec.template.spec.containers)) for one in made] == [(5, 1), (0, 1)]
    assert "not counted" in remarks(Weight.DOUBT, rollout)


def test_only_an_object_that_looks_like_pods_raises_a_doubt():
    policy = manifest("ClusterPolicy", "p", spec={"rules": [{"pattern": TEMPLATE}]}) | {"apiVersion": "kyverno.io/v1"}
    quiet = read(policy, manifest("Certificate", "tls", spec={"dnsNames": ["a"]}))
    assert (quiet.objects, [remark.weight for remark in quiet.remarks]) == ((), [Weight.IGNORED])
    assert "Kafka bus may start pods" in remarks(
        Weight.DOUBT, manifest("Kafka", "bus", spec={"kafka": {"replicas": 3}})
    )


@pytest.mark.parametrize(
    ("hook", "runs"), [("test", 0), ("test-success", 0), ("pre-delete", 0), ("pre-install, pre-upgrade", 1)]
)
def test_only_the_hooks_of_a_deployment_run(hook, runs):
    assert len(read(pod("check", owner=None, annotations={"helm.sh/hook": hook})).objects) == runs


def test_lists_of_every_form_are_opened():
    web = controller("Deployment", "web")
    bare = {"kind": "DeploymentList", "items": [{key: value for key, value in web.items() if key != "kind"}]}
    nested = {"kind": "List", "items": [{"kind": "List", "items": [web]}, {"kind": "List", "items": None}]}
    banner = {"Pulled": "registry.example/web:1", "Digest": "sha256:0"}
    assert read(bare).objects == read(nested).objects == read(banner, web).objects == read(web).objects != ()


def test_a_key_repeated_with_the_same_value_is_read():
    [made] = read_manifests("kind: Namespace\nmetadata: {name: a, labels: {team: x, team: x}}").objects
    assert made.labels == {"team": "x"}


ASKS = {"requests": {"cpu": "64"}}


@pytest.mark.parametrize(
    ("own", "spec", "said"),
    [
        ({"resource": ASKS}, {}, "may be meant as `resources`"),
        ({"Resources": ASKS}, {}, "may be meant as `resources`"),
        (ASKS, {}, "`requests` is outside `resources`"),
        ({"resources": {"request": {"cpu": "64"}}}, {}, "has `request`"),
        ({"resources": {"cpu": "64"}}, {}, "has `cpu`"),
        ({"resources": {"requests": {"mem": "4Gi"}}}, {}, "`mem` is not a resource"),
        ({"resources": {"requests": {"memory": "512m"}}}, {}, "unit may be wrong"),
        ({"ports": [{"containerPort": 80, "resources": ASKS}]}, {}, "inside `ports`"),
        ({}, {"resources": ASKS}, "on the pod and on no container"),
        ({}, {"nodeselector": {"a": "b"}}, "meant as `nodeSelector`"),
    ],
)
def test_a_slip_that_would_hide_a_request_is_named(own, spec, said):
    assert said in remarks(Weight.DOUBT, controller("Deployment", "web", containers=[{"name": "main", **own}], **spec))


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (controller("Deployment", "web", replicas=-1), "Deployment web: replicas is '-1'"),
        (controller("Rollout", "web", replicas="3"), "whole number"),
        (manifest("Job", "x", spec={"parallelism": -2, "template": TEMPLATE}), "parallelism is '-2'"),
        (manifest("Deployment", "web", spec={"replicas": 2}), "pod template with containers"),
        (controller("Job", "x", containers=[{"resources": ASKS | {"limits": {"cpu": 1}}}]), "above its limit"),
    ],
)
def test_what_the_api_server_would_refuse_is_an_error(made, cause):
    with pytest.raises(InputError, match=cause):
        read(made)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: Pod\nmetadata:\n\tname: a\n", "line 3: it is indented with a tab"),
        ("```yaml\nkind: Pod\n```\n", "line 1: it has a Markdown fence"),
        ("apiVersion:\xa0v1\nkind: Pod\n", "line 2: it has a no-break space"),
    ],
)
def test_damage_from_pasting_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_manifests(text)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_a_damaged_workload_is_read_or_refused_or_remarked_on():
    rng = Random(0)
    for _ in range(1500):
        kind = rng.choice(["Deployment", "StatefulSet", "Job", "Rollout", "Pod"])
        made = pod("web", owner=None) if kind == "Pod" else controller(kind, "web", replicas=2)
        parent, key = rng.choice(list(places(made)))
        parent[key] = rng.choice([None, -1, 1.5, True, "", "x", [], [1], [{}], {}, {"x": []}])
        with suppress(InputError):
            found = read_manifests(json.dumps(made))
            assert found.objects or found.remarks
