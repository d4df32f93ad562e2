import base64
import gzip
import json

import pytest

from decisions.cluster.decode import ObjectDecoder, plain_json
from decisions.cluster.encode import encode_list, to_manifest
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Taint
from decisions.cluster.state import ClusterState
from decisions.providers.aws.userdata import kubelet_settings
from tests.builders import REQUIRED, autoscaler, container, controller, manifest, node, objects, pod, pods
from tests.cases.scoring import RECORDINGS, frames_of


def test_replicas_share_a_pod_template_despite_their_tokens_nodes_and_ordinals():
    made = [
        pod(f"db-{n}", on=f"n{n}", owner="StatefulSet", volumes=[{"name": f"token-{n}", "projected": {}}])
        for n in range(3)
    ]
    decoded = objects(made)
    assert len({item.pod_template for item in decoded}) == 1
    assert [item.node_name for item in decoded] == ["n0", "n1", "n2"]


def test_a_selector_on_a_pods_own_label_keeps_that_label():
    selector = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "db-1"}}
    near = pod("sidecar-0", affinity={"podAffinity": {REQUIRED: [{"topologyKey": "h", "labelSelector": selector}]}})
    state = ClusterState(objects(pods("db", 2, owner="StatefulSet"), near))
    assert state.pod("shop/db-1").pod_template.labels["statefulset.kubernetes.io/pod-name"] == "db-1"


def test_secrets_are_dropped_and_the_autoscalers_region_is_kept():
    env = [{"name": "AWS_REGION", "value": "eu-west-1"}, {"name": "AWS_SECRET_ACCESS_KEY", "value": "hunter2"}]
    own, _ = autoscaler()
    script = "export KEY=hunter2; TOKEN=hunter2 exec ./cluster-autoscaler --v=4"
    own["spec"]["containers"][0] |= {"env": env, "command": ["/bin/sh", "-c"], "args": [script]}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    other = pod("web-0", containers=[container(env=env, args=["--password=hunter2"])], annotations=applied)
    deployment = controller("Deployment", "web", containers=[container(env=env)])
    deployment["metadata"]["annotations"] = applied
    written = b"".join(encode_list(objects(own, other, deployment))).decode()
    assert "hunter2" not in written
    assert (written.count("eu-west-1"), written.count("--v=4")) == (1, 1)


@pytest.mark.parametrize("name", ["many-causes", "volume-zone", "scale-down-blocked"])
def test_encoded_objects_decode_to_the_same(name):
    manifests = [to_manifest(item) for item in frames_of(RECORDINGS / name)[-1].cluster.objects()]
    again = [to_manifest(item) for item in objects(json.loads(json.dumps(manifests)))]
    assert json.dumps(again) == json.dumps(manifests)


def test_null_is_absent():
    made = node("n1")
    made["metadata"]["annotations"] = made["spec"]["taints"] = None
    assert objects(made)[0].spec.taints == ()


@pytest.mark.parametrize("broken", [pod("web-0", cpu="lots"), pod("web-0", tolerations="all"), node("web-0", cpu="x")])
def test_a_malformed_object_is_named(broken):
    with pytest.raises(InputError, match=r"malformed (Pod|Node) 'web-0'"):
        ObjectDecoder().decode(plain_json(broken))


def test_events_of_the_newer_api_are_read():
    (event,) = objects(manifest("Event", "e", "shop", regarding={"kind": "Pod", "name": "p"}, note="hello"))
    assert (event.involved_object.name, event.message) == ("p", "hello")


@pytest.mark.parametrize(
    "text",
    [
        b"bootstrap.sh c --kubelet-extra-args '--node-labels=a=1,b.io/c=2 --register-with-taints=t=v:NoSchedule'",
        b'flags:\n- "--node-labels=a=1,b.io/c=2"\n- "--register-with-taints=t=v:NoSchedule"',
        gzip.compress(b"NODE_LABELS=a=1,b.io/c=2\nNODE_TAINTS=t=v:NoSchedule\n", mtime=0),
        b'[settings.kubernetes.node-labels]\na = "1"\n"b.io/c" = "2"\n[settings.kubernetes.node-taints]\n'
        b't = ["v:NoSchedule"]\n[other]\nsecret = "x"',
    ],
)
def test_user_data_gives_the_kubelets_labels_and_taints(text):
    assert kubelet_settings(base64.b64encode(text).decode()) == (
        {"a": "1", "b.io/c": "2"},
        (Taint("t", "v", "NoSchedule"),),
    )
