"""Detectors return facts. import-linter keeps them from `wording`, and this keeps sentences out of their source."""

import ast
import re
from pathlib import Path

import pytest

from decisions.diagnosis import detect

MODULES = sorted(Path(detect.__file__).parent.rglob("*.py"))
PHRASE = re.compile(r"[A-Za-z]{2}\W? \W?\w|\w\W? [A-Za-z]{2}")


def phrases(source):
    """Those that it builds, passes to a class or falls back on. Any other literal is for matching messages."""
    for node in ast.walk(ast.parse(source)):
        is_built = isinstance(node, ast.Call) and getattr(node.func, "id", "")[:1].isupper()
        texts = [node] if isinstance(node, ast.JoinedStr) else []
        if is_built or isinstance(node, ast.BoolOp | ast.IfExp):
            texts = [
                getattr(one, "value", one) if isinstance(one, ast.keyword) else one
                for one in ast.iter_child_nodes(node)
            ]
            texts = [one for one in texts if isinstance(one, ast.Constant) and isinstance(one.value, str)]
        for text in texts:
            parts = getattr(text, "values", [text])
            phrase = "".join(part.value if isinstance(part, ast.Constant) else "_" for part in parts)
            if PHRASE.search(phrase):
                yield phrase


QUOTED = {
    "_: scale-up Backoff _",
    "Failed: _",
    'scale set "_"',
    "max total nodes _",
    "ProvisioningRequest _: _=_ _ _",
    'persistentvolumeclaim "_" not found',
    'persistentvolumeclaim "_" is _',
    "being deleted",
    "_: Unschedulable",
}
"""The words of Kubernetes, an autoscaler or a cloud."""
NAMES = {"the group of _", "Cluster Autoscaler"}
"""Of a node group that has none, and of the autoscaler."""


def test_no_detector_writes_a_phrase_of_ours():
    assert {phrase for module in MODULES for phrase in phrases(module.read_text())} == QUOTED | NAMES


def test_detectors_use_only_the_words_that_quote():
    nodes = (node for module in MODULES for node in ast.walk(ast.parse(module.read_text())))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.endswith(".words"))
    assert {one.name for node in imports for one in node.names} == {"evidence_of", "shortened"}


@pytest.mark.parametrize("source", ['text = f"{node} is gone"', 'Evidence(text="It is gone")', 'name or "the node"'])
def test_a_phrase_is_noticed(source):
    assert list(phrases(source))
