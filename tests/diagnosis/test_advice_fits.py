"""Advice names the setting that counts, that the platform lets people change, and says nothing twice."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dashboard.cli.demo import RECORDINGS
from dashboard.cli.explain_text import describe
from decisions.cluster_autoscaler.flags import Flags
from decisions.diagnosis.causes.utilization_high import UtilizationHigh
from decisions.diagnosis.causes.volume_unbound import VolumeUnbound
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.diagnosis.wording.fixes import allowed
from decisions.diagnosis.wording_context import AutoscalerCommands, WordingContext
from decisions.providers.azure import Azure
from decisions.providers.base import GroupRef, Provider
from decisions.sources.files import read_frames, read_text

CASES = Path(__file__).parents[1] / "cases"
LOWER = "Requests count, not real usage. Lower the requests"


def analysis_of(path):
    return replay(read_frames([path]), Options())


def text_of(analysis):
    return " ".join(" ".join(describe(analysis)).split())


def advice_for(found, provider, hidden_log=None):
    commands = AutoscalerCommands("kube-system", "deployment/autoscaler", None, "status", hidden_log)
    context = WordingContext(provider, Flags(), commands, GroupRef)
    return [advice.summary for advice in allowed(found.fixes(context), context)]


@pytest.mark.parametrize(
    ("case", "ending"),
    [
        ("amd-gpu", ", or raise --scale-down-gpu-utilization-threshold."),
        ("gke-emptydir", "."),
        (
            "aks-emptydir",
            ", or raise --scale-down-utilization-threshold. On AKS, that flag is a setting of the cluster's "
            "autoscaler profile.",
        ),
    ],
)
def test_a_busy_node_is_told_of_the_threshold_that_its_owner_can_raise(case, ending):
    assert LOWER + ending in {node.fix for node in analysis_of(CASES / "field" / f"{case}.json").nodes}


def test_a_logged_gpu_share_names_the_gpu_threshold():
    line = "I0214 03:10:20.1 1 eligibility.go:162] Node a unremovable: nvidia.com/gpu requested (100% of allocatable)"
    (node,) = replay([read_text(f"{line} is above the scale-down utilization threshold")], Options()).nodes
    assert node.fix == f"{LOWER}, or raise --scale-down-gpu-utilization-threshold."


def test_the_aks_profile_has_no_gpu_threshold():
    assert advice_for(UtilizationHigh(is_gpu=True), Azure(), "log") == [f"{LOWER}."]


def test_a_groups_own_threshold_overrides_the_flag():
    assert advice_for(UtilizationHigh(is_set_by_group=True), Provider()) == [
        f"{LOWER}, or raise the node group's own autoscaling option scaledownutilizationthreshold."
    ]


def test_no_paste_asks_for_a_flag_of_a_hidden_autoscaler(monkeypatch):
    def naming_flags():
        analyses = map(analysis_of, CASES.glob("*pastes/*.txt"))
        texts = {
            text or ""
            for one in analyses
            for text in (
                *(fix.summary for verdict in (*one.workloads, *one.findings) for fix in verdict.fixes),
                *(node.fix for node in one.nodes),
            )
        }
        # Whyscale's and the kubelet's flags are not the autoscaler's, and AWS hides no autoscaler.
        flag = re.compile(r" --(?!group-label|anonymize|provider-id|aws-)")
        return [text for text in texts if flag.search(text) and "On AKS" not in text]

    assert len(naming_flags()) > 10
    monkeypatch.setattr(AutoscalerCommands, "is_hidden", True)
    assert naming_flags() == []


def test_waiting_does_not_bring_a_missing_claim():
    (finding,) = analysis_of(CASES / "more_pastes" / "pvc-missing.txt").findings
    assert finding.waiting.helps is False
    assert finding.fixes[0].summary == "Create the PVC cache-data, or correct its name in the pod's volumes."


@pytest.mark.parametrize(
    ("reason", "claim", "state"),
    [
        ('getting persistent volume claim, PersistentVolumeClaim \\"data\\" not found', "data", "missing"),
        ('persistentvolumeclaim "data" is being deleted', "data", "unbound"),
        ('persistentvolume "pv-1" not found', None, "unbound"),
        ("pod has unbound immediate PersistentVolumeClaims", None, "unbound"),
    ],
)
def test_a_reason_names_the_claim_that_will_not_come(reason, claim, state):
    found = VolumeUnbound.from_reason(reason)
    assert (found.claim, found.state) == (claim, state)


def test_an_error_that_a_node_quotes_is_no_gap():
    analysis = analysis_of(CASES / "more_pastes" / "delete-denied.txt")
    assert "AccessDenied" in analysis.nodes[0].summary
    assert not any("AccessDenied" in gap for gap in analysis.gaps)


def test_two_needs_of_one_new_group_read_as_one_group():
    analysis = analysis_of(CASES / "estimator" / "1.28.7-20.json.gz")
    assert (
        "Add a node group like group0 whose nodes have pool=batch. "
        "The nodes of that new group must also have at least 1 nvidia.com/gpu allocatable."
    ) in {fix.summary for workload in analysis.workloads for fix in workload.fixes}


def test_waiting_ends_at_no_time_that_has_passed():
    analysis = analysis_of(RECORDINGS / "spread-crawl")
    ends = {str(one.cause): one.waiting.until for one in (*analysis.workloads, *analysis.findings)}
    assert ends["slow-scale-up"] is None
    assert ends["scale-up-in-progress"].replace(microsecond=0) == datetime(2026, 12, 25, 11, 16, 38, tzinfo=UTC)


def test_a_backoff_gives_its_time_once():
    text = text_of(analysis_of(RECORDINGS / "access-denied"))
    assert "Does not help. The autoscaler tries the node group again at 11:13:36 UTC." in text
    assert "Until" not in text


def test_a_saving_names_each_owner_once():
    summaries = [saving.summary for saving in analysis_of(RECORDINGS / "untagged-group").cost.savings]
    assert (
        "Pod kube-system/cluster-autoscaler-6b8f9c7d54-x2kqp (in kube-system with no PodDisruptionBudget; "
        "no controller that the autoscaler knows; safe-to-evict annotation) holds 1 node."
    ) in summaries


def test_a_saving_does_not_count_its_one_node_twice():
    summaries = [saving.summary for saving in analysis_of(RECORDINGS / "karpenter-consolidation-blocked").cost.savings]
    assert (
        "NodePool frozen (disruption budget of 0) holds 1 node, which could be replaced by a cheaper node." in summaries
    )
