"""`explain` starts fast only while it loads no more than its input needs."""

import subprocess
import sys

from benchmarks.explain import ROOT, SMALL

SCRIPT = """
import sys
from dashboard.cli.main import main
status = main(["explain", sys.argv[1], "--format", "json"])
print(status, *sys.modules, file=sys.stderr)
"""


def test_explain_loads_nothing_for_karpenter_forecasts_or_pastes_without_them():
    done = subprocess.run([sys.executable, "-c", SCRIPT, SMALL], cwd=ROOT, capture_output=True, text=True, check=True)
    status, *modules = done.stderr.split()
    unneeded = (
        *("decisions.diagnosis.detect.karpenter", "decisions.karpenter.simulator.scheduler"),
        *("decisions.diagnosis.whatif", "decisions.diagnosis.risks", "decisions.sources.files.paste"),
        *("charset_normalizer", "django"),
    )
    assert status == "0"
    assert [name for name in modules if name.startswith(unneeded)] == []
