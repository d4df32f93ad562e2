"""Verdicts are whole sentences, also where a name or a time is unknown, or a count is one."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from decisions.cluster.nodes import Taint
from decisions.cluster_autoscaler.flags import Flags
from decisions.diagnosis.causes.autoscaler_disagrees import KarpenterDisagrees
from decisions.diagnosis.causes.forced_disruption import ForcedDisruption
from decisions.diagnosis.causes.max_size_reached import MaxSizeReached
from decisions.diagnosis.causes.pod_too_large import PodTooLarge, TooLargeForPool
from decisions.diagnosis.causes.provisioning_request_unmet import ProvisioningRequestUnmet, TooFewNodes
from decisions.diagnosis.causes.scale_down_failed import DrainStuck
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.spread_foreign_domain import SpreadForeignDomain
from decisions.diagnosis.causes.template_missing_label import TemplateMissingLabel
from decisions.diagnosis.causes.unknown import UnknownDisruption
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.diagnosis.wording.verdicts import UNNAMED_POD
from decisions.diagnosis.wording_context import AutoscalerCommands, WordingContext
from decisions.karpenter.disruption_checks import Check, DisruptionBlock
from decisions.providers.base import GroupRef, Provider
from decisions.sources.files import read_frames
from tests.builders import explain, node, pods

CASES = Path(__file__).parents[1] / "cases"
PASTES = sorted(CASES.glob("*pastes/*.txt"))
BROKEN = re.compile(rf"\bNone\b(?! of)|  | [.,:;](?: |$)|\(\)|\b1 (?:pods|nodes|times)\b|{UNNAMED_POD}")
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
DRAIN = DrainStuck(error="", waited=timedelta(hours=1), deadline=NOON)
FORCED = ForcedDisruption(pods=("a/b",), deadline=NOON)


def summary(found, *, is_dated=False):
    commands = AutoscalerCommands("kube-system", "deployment/autoscaler", None, "status", None)
    return found.summary(WordingContext(Provider(), Flags(), commands, GroupRef, is_dated))


@pytest.mark.parametrize("path", PASTES, ids=lambda path: path.name)
def test_no_paste_gets_a_broken_sentence(path):
    analysis = replay(read_frames([path]), Options())
    verdicts = (*analysis.workloads, *analysis.findings)
    texts = [part.summary for one in verdicts for part in (one, one.waiting, *one.fixes)]
    assert [text for text in texts if BROKEN.search(text)] == []


def test_the_subject_for_an_unnamed_pod_is_not_taken_for_a_node_group():
    (finding,) = replay(read_frames([CASES / "more_pastes" / "untagged.txt"]), Options()).findings
    assert finding.subject == finding.display_subject == UNNAMED_POD == "a pod that the text does not name"
    assert finding.summary.startswith("The pod needs a node like some existing nodes (tier=search)")
    assert finding.fixes[0].summary.startswith("Give that group the discovery tags")


@pytest.mark.parametrize(
    ("found", "dated", "undated"),
    [
        (FORCED, "a/b by 12:00:00 UTC on 2026-01-02,", "a/b when its terminationGracePeriod ends,"),
        (DRAIN, "ends at 12:00:00 UTC on 2026-01-02.", "terminationGracePeriod limits the drain."),
    ],
)
def test_a_deadline_has_a_time_only_in_dated_evidence(found, dated, undated):
    assert dated in summary(found, is_dated=True)
    assert undated in summary(found)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (PodTooLarge(shortages=(Shortage("pods"),)), "No pod slot is free on a new node."),
        (TooLargeForPool(shortages=(Shortage("cpu", 2000),)), "room for the pod (2000m CPU) and the DaemonSet pods."),
        (UnknownDisruption(node="n", hold=DisruptionBlock(Check.LABELS)), "or its type is unknown."),
        (ProvisioningRequestUnmet(request="r", too_few=TooFewNodes("g", 1, 1, 2, 2)), "1 new node at once for 1 pod,"),
        (UntoleratedTaint(taints=(Taint("a"), Taint("b"))), "the taints a and b that"),
        (TemplateMissingLabel(labels={"a": "1", "b": "2"}), "the labels a=1 and b=2 that"),
        (KarpenterDisagrees(groups=("a", "b")), "fits the NodePools a and b,"),
        (SpreadForeignDomain(offered_by=("a", "b")), "where the pod's NodePool cannot launch"),
        (MaxSizeReached(groups={"a": 2, "b": 2}), "fits a and b, but each is at its maximum size of 2."),
        (MaxSizeReached(groups={"a": 2, "b": 3}), "fits a and b, but each is at its maximum size: 2 and 3."),
    ],
)
def test_a_summary_agrees_with_its_facts(found, words):
    assert words in summary(found)


def test_a_group_that_a_fix_adds_has_no_invented_name():
    (workload,) = explain(node("n", group="a"), pods("web", 1, "64", nodeSelector={"disk": "ssd"})).workloads
    assert "those of the added node group, have" in workload.summary
    assert not any("new-group" in fix.summary for fix in workload.fixes)
