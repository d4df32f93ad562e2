"""Real Karpenter's recordings, whole and with parts of the evidence left out."""

import shutil

import pytest

from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.karpenter.disruption.review import disruptions_of
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_frames
from tests.cases.scoring import CASES, expected

LEFT_OUT = [(), ("karpenter.log",), ("*types.json", "prices.json"), ("karpenter.log", "*.json", "metrics.txt")]


def recorded(name, left_out, folder):
    shutil.copytree(CASES / "karpenter/recordings" / name, folder / name, ignore=shutil.ignore_patterns(*left_out))
    return replay(read_frames([folder / name]), Options())


@pytest.mark.parametrize("left_out", LEFT_OUT)
def test_each_blocked_node_has_its_cause(left_out, tmp_path):
    truth = expected("karpenter/recordings/expected.json")["consolidation-blocked"]["nodes"]
    analysis = recorded("consolidation-blocked", left_out, tmp_path)
    assert {one.name: one.stays for one in analysis.nodes if one.stays != "not-autoscaled"} == truth


@pytest.mark.parametrize("left_out", LEFT_OUT)
def test_a_healthy_cycle_has_each_removal_once_and_no_finding(left_out, tmp_path):
    analysis = recorded("healthy-cycle", left_out, tmp_path)
    removals = sorted((one.reason, one.group) for one in analysis.scale_downs)
    assert removals == [("Empty", "default")] * 5 + [("Underutilized", "default")]
    assert not analysis.findings


def test_the_rerun_finds_the_replacement_and_saving_that_karpenter_announced():
    *_, last = read_frames([CASES / "karpenter/recordings/healthy-cycle"])
    context = karpenter_context(build_context(last, Memory(), Options()))
    disruptions = disruptions_of(context)
    (one,) = (one for one in disruptions.candidates if one.node.name.startswith("ip-10-0-68-108."))
    (event,) = context.karpenter.about(one.node.name, "ConsolidationCandidate")
    move = disruptions.outcome(one)
    assert event.text.endswith(f"[{move.replacements} replacement] (savings: ${move.claimed_saving:.2f})")
