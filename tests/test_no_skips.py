import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SKIPS = """
import pytest
def test_inside(): pytest.skip("missing")
@pytest.mark.skipif(True, reason="missing")
def test_marked(): pass
@pytest.mark.parametrize("case", [])
def test_without_cases(case): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""


@pytest.mark.parametrize(("text", "skips"), [(SKIPS, 4), ("import pytest; pytest.importorskip('not_installed')", 1)])
def test_a_skip_fails_the_run(tmp_path, text, skips):
    (tmp_path / "test_it.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "-q", "-rN", "-p", "tests.conftest", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode != 0
    assert result.stdout.count("No test may be skipped") == skips, result.stdout
