"""Small clusters and manifests, shaped like real ones. The answers are model-labelled."""

import pytest

from tests.cases.scoring import CASES, command_misses, expected

TRUTH = expected("field/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_each_case_gets_its_answer(name):
    assert command_misses("field", CASES / "field" / name, TRUTH[name]) == []


RISKS = expected("risks/expected.json")


@pytest.mark.parametrize("name", RISKS)
def test_each_latent_fault_is_found_and_nothing_else(name):
    assert command_misses("field", CASES / "risks" / name, RISKS[name]) == []
