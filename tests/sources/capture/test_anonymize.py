import base64
import gzip
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.decode import ObjectDecoder, plain_json
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import read_log
from decisions.cluster_autoscaler.messages.parse import from_events, from_log
from decisions.cluster_autoscaler.status import find_status
from decisions.diagnosis.frame import Frame, Gap, Options, Source
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import replay
from decisions.diagnosis.risks import find_risks
from decisions.providers import GROUP_LABELS, PROVIDERS, classify_error, label_value_in
from decisions.providers.aws.userdata import kubelet_settings
from decisions.sources.capture.anonymize import Anonymizer
from decisions.sources.capture.messages import Messages
from decisions.sources.capture.pseudonyms import Pseudonyms
from decisions.sources.capture.write import write_frame
from decisions.sources.files import read_frames
from tests.factories import START
from tests.sources.recorded import RECORDINGS, frames_of

SALT = b"fixed for the tests"
KEPT_NAMES = {
    *("default", "kube-system", "kube-public", "kube-node-lease", "kube-proxy", "aws-node", "coredns", "app"),
    *("cluster-autoscaler", "cluster-autoscaler-status", "system-node-critical", "system-cluster-critical"),
    *("cluster-autoscaler-priority-expander", "karpenter-leader-election"),
}
# Recorded workloads that share their name with a word of the autoscaler's messages, of kube-proxy or of a manifest.
ALSO_WORDS = {"cache", "big", "main", "system", "memory", "gpu", "api", "proxy", "data"}


def anonymized(frames, folder):
    anonymizer = Anonymizer(SALT)
    for frame in frames:
        write_frame(folder, anonymizer.frame(frame))
    return list(read_frames([folder]))


def text_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    text = b"\n".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
    )
    return b"\n".join([text, *map(base64.b64decode, re.findall(rb'"UserData": "(.*)"', text))]).decode()


def names_in(frames):
    found = set()
    for frame in frames:
        found.update(item.name for item in frame.cluster.objects())
        found.update(pod.uid for pod in frame.cluster.pods.values())
        for group in frame.replies.auto_scaling_groups or ():
            found.update([group.name, *(instance.instance_id for instance in group.instances)])
    return found


def causes(frames, name=str):
    analysis = replay(frames, Options())
    return (
        {(name(w.namespace), name(w.name), w.cause, w.also, w.certainty, len(w.pods)) for w in analysis.workloads},
        Counter((finding.cause, finding.certainty) for finding in analysis.findings),
        {name(node.name): node.stays for node in analysis.nodes},
        [(scale_up.requested, scale_up.needed) for scale_up in analysis.scale_ups],
    )


def cluster_of(*manifests):
    return ClusterState([ObjectDecoder().decode(plain_json(manifest)) for manifest in manifests])


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_loses_its_names_and_keeps_its_causes(recording, tmp_path):
    before = frames_of(recording)
    after = anonymized(before, tmp_path)

    assert names_in(before) & names_in(after) <= KEPT_NAMES
    words = set(re.findall(r"[\w.-]*\w", text := text_in(tmp_path)))
    assert (names_in(before) - KEPT_NAMES - ALSO_WORDS) & (words | set(re.findall(r"\w+", text))) == set()
    assert not re.search(r"\b(?:10|127)[.-]\d+[.-]\d+[.-]\d+\b|registry|compute\.internal", text)

    renamed = Pseudonyms(SALT).name
    assert causes(after) == causes(before, renamed)
    for old, new in zip(before, after, strict=True):
        assert [said.kind for said in from_log(new.log or ())] == [said.kind for said in from_log(old.log or ())]
    old, new = before[-1].cluster, after[-1].cluster
    assert [said.kind for said in from_events(new.events)] == [said.kind for said in from_events(old.events)]
    if status := find_status(old):
        assert find_status(new).cluster == status.cluster
        assert list(find_status(new).groups) == [renamed(group) for group in status.groups]


def test_secrets_in_free_text_do_not_survive(tmp_path):
    private = ["210987654321", "AcmeRole", "acme", "203.0.113.77", "2001:db8::17", "hunter2", "ünï", "AKIAEXAMPLE"]
    error = (
        "AccessDenied: User: arn:aws:sts::210987654321:assumed-role/AcmeRole/x is not authorized to perform: "
        "autoscaling:SetDesiredCapacity via https://proxy.acme.example:3128 203.0.113.77 [2001:db8::17]:443 ünï"
    )
    lines = [
        f"E1102 08:00:00.000000 1 acme.go:1] Failed to scale up: {error}\n\tAKIAEXAMPLE",
        'I1102 08:00:00.000000 1 flags.go:1] FLAG: --token="hunter2"',
        "I1102 08:00:00.000000 1 a.go:1] the group is not one that is known",
    ]
    script = "login --password=hunter2 && ./cluster-autoscaler --v=4 --expander=least-waste --nodes=0:9:acme"
    image = "210987654321.dkr.ecr.us-west-2.amazonaws.com/acme/cluster-autoscaler:v1.30.5-acme"
    container = {"name": "acme", "image": image, "command": ["sh", "-c", script]}
    pod = {"kind": "Pod", "metadata": {"name": "ca", "labels": {"acme.k8s.io/zone": "acme"}}}
    pod["spec"] = {"containers": [container | {"ports": [{"hostIP": "203.0.113.77", "hostPort": 80}]}]}
    log = tuple(read_log("\n".join(lines), START))
    frame = Frame(START, cluster_of(pod), log, "acme_total 1\n", gaps=(Gap(Source.CLOUD, error),))

    [after] = anonymized([frame], tmp_path)

    assert [secret for secret in private if secret in text_in(tmp_path)] == []
    assert len(after.log) == 2
    assert "is not authorized to perform: autoscaling:SetDesiredCapacity" in after.log[0].message
    process = after.cluster.autoscaler_pods[0].process
    assert process.image == "cluster-autoscaler:v1.30.5"
    assert process.command[1:] == ("--v=4", "--expander=least-waste", f"--nodes=0:9:{Pseudonyms(SALT).name('acme')}")


def test_well_known_names_survive():
    keys = [value for value in vars(names).values() if isinstance(value, str) and re.search(r"\.io/.*\w$", value)]
    keys += [*names.ZONE_KEYS, *names.KARPENTER_KEYS, *names.GPU_KEYS, *names.POD_IDENTITY_KEYS, *GROUP_LABELS]
    values = ["eu-central-1b", "europe-west4-a", "westeurope-2", "m7i-flex.2xlarge", "n2-standard-8", "Standard_D4s_v5"]
    values += [
        "kube-system",
        "hugepages-2Mi",
        "k8s.io/cluster-autoscaler/node-template/resources/memory",
        "20Gi",
        "1h30m",
    ]
    assert [name for name in keys + values if Pseudonyms().name(name) != name] == []


@pytest.mark.parametrize(
    ("group", "label"),
    [
        ("eks-spot-pool-7cc5a1f2-0b3e-4d9a-abcd-5f1e2d3c4b5a", "spot-pool"),
        ("eksctl-shop-nodegroup-memory-1-NodeGroup-1ABCDEF", "memory-1"),
        ("aks-system-12345678-vmss", "system"),
        ("nodes-us-west-2a.shop.example.com", "nodes-us-west-2a"),
    ],
)
def test_a_generated_group_name_still_holds_its_label(group, label):
    name = Pseudonyms(SALT).name
    assert label_value_in(name(group)) == name(label) != label


def test_a_name_that_is_also_a_word_is_replaced_only_as_a_name():
    pseudonyms = Pseudonyms(SALT)
    line = "Pod a/b can't be scheduled on {}, predicate checking error: Insufficient memory; "
    line += "predicateName=NodeResourcesFit; reasons: Insufficient memory; debugInfo="
    [said] = from_log(read_log(Messages(pseudonyms).message(line.format("memory")), START))
    assert (said.group, said.reasons[0].text) == (pseudonyms.name("memory"), "Insufficient memory")


def test_every_known_cloud_error_keeps_its_meaning():
    phrases = [f"failed: {phrase}" for provider in PROVIDERS for known in provider.errors.values() for phrase in known]
    assert [text for text in phrases if classify_error(Pseudonyms().prose(text)) != classify_error(text)] == []


def test_priority_patterns_and_user_data_follow_the_new_names():
    frame = frames_of("untagged-group")[-1]
    config = {"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-priority-expander"}}
    extra = cluster_of(config | {"data": {"priorities": "# for acme\n10: ['.*ener.*']\n5: [unused]"}})
    after = Anonymizer(SALT).frame(replace(frame, cluster=ClusterState([*frame.cluster.objects(), *extra.objects()])))

    name = Pseudonyms(SALT).name
    assert after.cluster.config_maps[-1].data.priorities == f'10: ["^{name("general")}$"]\n'
    labels, _ = kubelet_settings(after.replies.launch_data(after.replies.auto_scaling_groups[-1]).user_data)
    assert labels[name("team")] == name("analytics")


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text("ab01f-./:_ é", max_size=12), max_size=30))
def test_different_names_stay_different(texts):
    name = Pseudonyms(SALT).name
    assert len({name(text) for text in texts}) == len(texts)


def test_each_capture_has_its_own_salt():
    assert Pseudonyms().name("checkout") != Pseudonyms().name("checkout")


def test_the_same_risks_are_found_after_anonymising(tmp_path):
    def risks(frame):
        return sorted((risk.risk, risk.cause, risk.pods) for risk in find_risks(frame, Memory(), Options()).risks)

    first = next(iter(frames_of("hpa-outgrows-groups")))
    assert risks(anonymized([first], tmp_path)[0]) == risks(first) != []


def test_scalers_and_limit_ranges_keep_their_figures_and_lose_their_names(tmp_path):
    def item(kind, spec, **annotations):
        metadata = {"name": "billing", "namespace": "acme", "annotations": annotations}
        return ObjectDecoder().decode(plain_json({"kind": kind, "metadata": metadata, "spec": spec}), kind)

    sizes = {"type": "Container", "defaultRequest": {"cpu": "1500m"}, "max": {"memory": "2048Mi"}}
    objects = [
        item("LimitRange", {"limits": [sizes]}),
        item("ScaledObject", {"scaleTargetRef": {"name": "billing"}}, **{"autoscaling.keda.sh/paused-replicas": "7"}),
    ]
    [frame] = anonymized([Frame(START, ClusterState(objects))], tmp_path)
    [scaler], [limits] = frame.cluster.scalers.values(), frame.cluster.limit_ranges
    assert (scaler.kind, scaler.target[1], scaler.most, limits.spec) == (
        "ScaledObject",
        "Deployment",
        7,
        objects[0].spec,
    )
    assert not re.search("billing|acme", text_in(tmp_path))
