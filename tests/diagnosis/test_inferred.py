import json
from datetime import timedelta
from functools import cache
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from decisions.cluster.events import Event, Subject
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_frames, read_text
from tests.cases.damage import DAMAGE

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = {
    f"{folder}/{name}": expected
    for folder in ("pastes", "more_pastes")
    for name, expected in json.loads((CASES / folder / "expected.json").read_text()).items()
}


@cache
def explained(name):
    return replay(read_frames([CASES / name]), Options())


def causes(analysis):
    return {verdict.cause for verdict in (*analysis.workloads, *analysis.findings)}


def causes_and_blockers(analysis):
    return causes(analysis) | {node.stays for node in analysis.nodes if node.stays}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_paste_gets_its_cause(name):
    expected, analysis = EXPECTED[name], explained(name)
    found = causes_and_blockers(analysis)
    if expected["any_of"]:
        assert (found or {"unknown"}) & set(expected["any_of"])
    else:
        assert causes(analysis) <= {"scale-up-in-progress"}
    assert not found & set(expected["never"])
    for verdict in (*analysis.workloads, *analysis.findings):
        assert sum(fix.when == "check" and bool(fix.command) for fix in verdict.fixes) <= 1
    for workload in analysis.workloads:
        assert not any(fix.verified for fix in workload.fixes)
        if workload.certainty == "possible":
            assert any(fix.when == "check" and fix.command for fix in workload.fixes)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_no_cause(damage):
    def is_changed(name):
        damaged = read_text(DAMAGE[damage]((CASES / name).read_text()))
        return causes_and_blockers(replay([damaged], Options())) != causes_and_blockers(explained(name))

    assert [name for name in EXPECTED if is_changed(name)] == []


def test_the_room_left_by_daemonsets_comes_from_the_described_node():
    (workload,) = explained("pastes/17.txt").workloads
    assert (workload.kind, workload.namespace, workload.name) == ("StatefulSet", "planning", "solver")
    assert (
        "at most 6900m CPU, if the pod can work with that. That leaves a margin below 7280m"
        in workload.fixes[0].summary
    )


@pytest.mark.parametrize(("namespace", "certainty"), [("kube-system", "likely"), ("logs", "possible")])
def test_a_daemonset_that_is_known_only_by_a_pods_name_is_an_assumption(namespace, certainty):
    text = (CASES / "more_pastes" / "overhead-misleading.txt").read_text().replace("logs vector", f"{namespace} vector")
    [found] = replay([read_text(text)], Options()).findings
    assert (found.cause, found.certainty) == ("daemonset-overhead", certainty)
    assert ("counts vector among the DaemonSets" in found.summary) == (certainty == "possible")


def test_the_missing_tag_is_spelt_out_for_the_right_group():
    command = explained("pastes/05.txt").workloads[0].fixes[0].command
    assert "ResourceId=eksctl-studio-nodegroup-render-NodeGroup-Qm4Zt8LwX2cB," in command
    assert "Key=k8s.io/cluster-autoscaler/node-template/label/workload,Value=render" in command


@pytest.mark.parametrize("prose", ["Our one group spans three zones.", "Our groups are not multi-AZ.", "It is at 0."])
def test_the_authors_prose_changes_no_verdict(prose):
    event = "pod didn't trigger scale-up: 1 node(s) had volume node affinity conflict\n"
    (alone,), (with_prose,) = (replay([read_text(text)], Options()).findings for text in (event, f"{prose}\n\n{event}"))
    assert (with_prose.cause, with_prose.certainty, with_prose.summary) == ("volume-zone", "possible", alone.summary)


@pytest.mark.parametrize("name", ["pastes/09.txt", "pastes/17.txt"])
def test_text_without_a_date_is_given_none(name):
    analysis = explained(name)
    assert analysis.at is None
    assert b"2000-" not in msgspec.json.encode(analysis)


def test_skipped_nodes_are_a_gap_with_the_command_that_closes_it():
    assert any("skips 6 nodes" in gap and "--since=15m" in gap for gap in explained("pastes/14.txt").gaps)


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        ("healthy-cycle", set()),
        ("preferred-anti-affinity", set()),
        ("never-joins", {"nodes-not-joining"}),
        ("spread-crawl", {"slow-scale-up"}),
        ("spread-overshoot", {"over-provisioning"}),
        ("template-too-generous", {"template-too-generous"}),
        ("untolerated-taint", {"untolerated-taint"}),
        ("zone-imbalance", {"groups-not-similar"}),
    ],
)
def test_a_real_log_read_alone_names_its_incident_and_no_other(recording, expected):
    logs = sorted((CASES.parents[1] / "dashboard/recordings" / recording).glob("*/autoscaler.log"))
    assert causes(replay(read_frames(logs), Options())) - {"scale-up-in-progress"} == expected


def answer(text):
    analysis = replay([read_text(text)], Options())
    (verdict,) = (*analysis.workloads, *analysis.findings)
    return verdict, analysis.gaps


NO_GPU = "Normal NotTriggerScaleUp 1m cluster-autoscaler pod didn't trigger scale-up: 3 Insufficient nvidia.com/gpu\n"
OLD_QUOTE = 'Last week we saw "pod didn\'t trigger scale-up: 1 max node group size reached" but that is fixed.\n'


@pytest.mark.parametrize("text", [OLD_QUOTE + NO_GPU, f"{NO_GPU}\n{OLD_QUOTE}"])
def test_a_dated_event_beats_a_quote_and_neither_vanishes(text):
    verdict, _ = answer(text)
    assert verdict.cause == "pod-too-large"
    assert [item.text.rpartition(": ")[2] for item in verdict.evidence] == [
        "3 Insufficient nvidia.com/gpu",
        "1 max node group size reached",
    ]


def test_a_missing_gpu_is_not_blamed_on_daemonsets_or_small_nodes():
    verdict, _ = answer(NO_GPU)
    assert verdict.suspects == ("template-missing-resource",)
    assert "add a node group whose nodes have enough nvidia.com/gpu" in verdict.fixes[1].summary


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        (
            "Name: api-1\nNamespace: prod\nNode: n1/10.0.1.5\nStatus: Pending\nEvents:\n"
            "  Warning  Failed  4m  kubelet  Error: ImagePullBackOff\n",
            "image cannot be pulled",
            "ImagePullBackOff",
        ),
        ('4m Warning Failed pod/api-1 Failed to pull image "foo:bad"', "image cannot be pulled", "foo:bad"),
        ("api-1   0/1   ErrImagePull   0   5m", "image cannot be pulled", "ErrImagePull"),
        ('4m Warning FailedMount pod/api-1 secret "tls" not found', "cannot be mounted", "tls"),
        ('Error creating: pods "web-1" is forbidden: exceeded quota: compute', "ResourceQuota", "quota: compute"),
        ("2m Warning FailedCreate replicaset/web Error creating: a webhook denied it", "cannot create", "webhook"),
    ],
)
def test_what_is_not_the_autoscalers_doing_is_told_with_its_line(text, words, line):
    verdict, _ = answer(text)
    assert verdict.cause == "not-unschedulable"
    assert words in verdict.summary
    assert "not caused by the autoscaler" in verdict.summary
    assert line in verdict.evidence[0].text


def test_a_failure_that_has_passed_is_not_told():
    text = "5m Warning Failed pod/api-1 Error: ErrImagePull\n1m Normal Started pod/api-1 Started container api\n"
    assert causes(replay([read_text(text)], Options())) == set()


def test_a_hidden_autoscaler_is_never_read_or_restarted():
    verdict, gaps = answer(
        "Warning FailedScaleUp 3m cluster-autoscaler Node scale up in zones us-central1-a associated with this pod "
        "failed: GCE quota exceeded. Pod is at risk of not being scheduled."
    )
    assert verdict.cause == "cloud-quota"
    assert b"deployment/" not in msgspec.json.encode([verdict, gaps])
    assert sum("run `" in gap for gap in gaps) == 1


@pytest.mark.parametrize(("refused", "created", "is_told"), [(2, 2, True), (2, 1, False), (50, 55, False)])
def test_a_quota_that_still_forbids_pods_is_told_beside_a_full_listing(refused, created, is_told):
    frame = next(read_frames([CASES.parents[1] / "dashboard/recordings/max-size"]))
    events = [
        Event(
            involved_object=Subject("ReplicaSet", "shop", "web-1"),
            reason=reason,
            message=message,
            last_timestamp=frame.at - timedelta(minutes=minutes),
        )
        for reason, message, minutes in (("FailedCreate", "exceeded quota", refused), ("SuccessfulCreate", "", created))
    ]
    frame = replace(frame, cluster=ClusterState([*frame.cluster.objects(), *events], frame.cluster.listed))
    found = [item.subject for item in replay([frame], Options()).findings if item.cause == "not-unschedulable"]
    assert found == ["shop/web-1"] * is_told
