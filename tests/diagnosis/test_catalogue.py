"""Every cause has one whole home."""

import ast
import re
from pathlib import Path

import pytest

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.catalogue import with_tables
from decisions.diagnosis.causes import home_of
from decisions.diagnosis.causes.scale_down_disabled import DisabledBy
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.blocking_pods import BLOCKING_PODS
from decisions.diagnosis.detect.karpenter.disruption.savings import _OF_A_POOL, _OF_PODS
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.risks import RiskCode, find

ROOT = Path(__file__).parents[2]
DIAGNOSIS = ROOT / "decisions" / "diagnosis"
DETECTORS = {path: path.read_text() for path in sorted((DIAGNOSIS / "detect").rglob("*.py"))}


def variants(home):
    return [leaf for child in home.__subclasses__() for leaf in variants(child)] or [home]


@pytest.mark.parametrize("cause", Cause)
def test_a_home_has_every_part_and_a_detector(cause):
    home = home_of(cause)
    assert all(part.endswith(".") and "|" not in part for part in vars(home)["docs"])
    for variant in variants(home):
        assert variant.__module__ == home.__module__
        for part in ("summary", "fixes", "waiting"):
            assert getattr(variant, part) is not getattr(Detection, part), f"{variant.__name__} has no {part}"
        assert any(re.search(rf"\b{variant.__name__}\b", text) for text in DETECTORS.values()), "nothing detects it"


def test_every_home_has_a_code():
    homes = {path.stem for path in (DIAGNOSIS / "causes").glob("[a-z]*.py")}
    assert homes == {cause.replace("-", "_") for cause in Cause}


def test_detectors_word_nothing():
    for path, text in DETECTORS.items():
        called = {getattr(node.func, "id", None) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)}
        assert called.isdisjoint({"Advice", "Fix", "Waiting", "Verdict", "Finding"}), path


def test_the_page_is_the_generated_one():
    page = (ROOT / "docs" / "causes.md").read_text()
    assert page == with_tables(page), "run `python -m decisions.diagnosis.catalogue`"


@pytest.mark.parametrize("code", RiskCode)
def test_a_risk_has_a_whole_home(code):
    home = find.home_of(code)
    assert all(part.endswith(".") and "|" not in part for part in home.DOCS)
    assert (home.CODE, callable(home.find)) == (code, True)
    assert f"| `{code}` |" in (ROOT / "docs" / "risks.md").read_text()


def test_every_home_of_a_risk_has_a_code():
    homes = {path.stem for path in (DIAGNOSIS / "risks" / "homes").glob("[a-z]*.py")}
    assert homes == {code.replace("-", "_") for code in RiskCode}


def test_every_setting_that_holds_a_node_has_words():
    of_pods = {block: home.cause for block, home in BLOCKING_PODS.items() if block is not Block.DISRUPTION_BUDGET}
    disabled = dict.fromkeys(set(DisabledBy) - {DisabledBy.ZERO_THRESHOLD}, Cause.SCALE_DOWN_DISABLED)
    for by, cause in (*of_pods.items(), *disabled.items(), *_OF_A_POOL.items(), *_OF_PODS.items()):
        assert home_of(cause).setting_names[by]
