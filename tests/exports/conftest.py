import pytest

from decisions.services.record import record
from tests import factories as f
from tests.reports.conftest import prod as prod

MARKUP = "=1;+2 <img src=x>|[a](b) *b* `c|d` ```\n# \x1b[2J é日本"


@pytest.fixture
def marked_up(cluster, clock):
    """A cluster in which every name and sentence is `MARKUP`."""
    fix = f.Fix(summary=MARKUP, command=f"echo\n```\n{MARKUP}")
    for seconds in (0, 15):
        workload = f.workload(MARKUP, summary=MARKUP, namespace=MARKUP, said=MARKUP, fixes=[fix], nearest_group=MARKUP)
        analysis = f.analysis(
            f.at(seconds),
            autoscaler=f.autoscaler(version=MARKUP),
            workloads=[workload],
            groups=[f.group(MARKUP, seconds, instance_type=MARKUP)],
            scale_ups=[f.scale_up(plan={MARKUP: 9}, burst_needed=1, outcome="failed", summary=MARKUP)],
            findings=[f.finding(subject=MARKUP, summary=MARKUP)],
            zones=[f.zone(MARKUP)],
            gaps=[MARKUP],
        )
        record(cluster, analysis)
    clock.now = f.at(15)
