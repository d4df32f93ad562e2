"""The overview of a cluster with generated group names, where one full pool holds up many workloads."""

from msgspec.structs import replace

from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.services.record import record
from decisions.sources.files import read_frames
from tests.live.processes import ROOT


def test_one_full_pool_is_one_row_with_its_workloads_beneath(site, page, cluster, clock):
    (frame,) = read_frames([str(ROOT / "tests/cases/field/eks-three-zones-full.json.gz")], lambda _: None)
    analysis = replay([frame], Options())
    many = tuple(replace(analysis.workloads[0], name=f"search-{n}", pods=(f"p{n}",), pending=()) for n in range(27))
    clock.now = analysis.at
    record(cluster, replace(analysis, workloads=many), frame)
    site("/clusters/prod/")
    row = page.locator("#attention .rows > li")
    assert row.count() == 1
    assert row.inner_text().split()[:3] == ["general-a", "27", "workloads"]
    row.get_by_text("Workloads", exact=True).click()
    row.get_by_role("link", name="shop/search-26").click()
    assert "/decisions/" in page.url
