import pytest

from decisions.diagnosis.analysis import Group
from decisions.services.record import record
from tests import factories as make


@pytest.mark.parametrize(
    ("name", "found"),
    [("mig-1", ["mig-1"]), ("web (c)", ["mig-2"]), ("web", ["mig-1", "mig-2"]), ("work", ["mig-3"]), ("w", [])],
)
def test_a_name_a_pool_or_a_unique_prefix_selects_groups(client, cluster, clock, name, found):
    shown = {"mig-1": "web (b)", "mig-2": "web (c)", "mig-3": "workers"}
    groups = [Group(name=full, display_name=short) for full, short in shown.items()]
    record(cluster, make.analysis(clock.now, groups=groups))
    rows = client.get("/api/v1/clusters/prod/groups/", {"name": name}).json()["results"]
    assert [(row["name"], row["display_name"]) for row in rows] == [(full, shown[full]) for full in found]
