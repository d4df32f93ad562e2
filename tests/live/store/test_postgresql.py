import os
import subprocess
import sys

from tests.live.processes import ROOT


def test_the_records_behave_on_postgresql_as_on_sqlite(database_url):
    tests = [f"tests/services/test_{name}.py" for name in ("record", "collect", "prune", "shared_decisions")]
    tests += ["tests/reports/test_period.py", "tests/reports/test_incident.py"]
    tests += ["tests/queries", "tests/dashboard/test_karpenter_pages.py", "tests/alerts/test_evaluate.py"]
    tests += ["tests/fuzz/test_web.py", "tests/fuzz/test_files.py::test_stored_evidence"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not _on_sqlite", *tests],
        cwd=ROOT,
        env=os.environ | {"TEST_DATABASE_URL": database_url},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-6000:]
