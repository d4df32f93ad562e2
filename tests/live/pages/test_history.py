"""Kept pastes, zooms and typed times, in Chromium."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from dashboard.cli.demo import RECORDINGS
from decisions.diagnosis.codes import Cause, Certainty
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from decisions.sources.files import read_frames
from tests import factories as make
from tests.dashboard.test_paste import DESCRIBED
from tests.live.pages.test_journeys import middle_of


def test_a_paste_with_no_date_is_kept(site, page):
    site("/paste/")
    page.get_by_label("Evidence").fill(DESCRIBED)
    page.get_by_label("Keep it as").fill("ticket")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#attention")).to_contain_text(re.compile(r"for 14\smin"))


def test_a_zoom_and_a_typed_time_in_the_repeated_hour(site, page, page_errors, cluster, clock):
    cluster.interval = 600
    cluster.save()
    for step in range(12):
        clock.now = datetime(2026, 10, 25, tzinfo=UTC) + timedelta(minutes=10 * step)
        record(cluster, make.analysis(clock.now, groups=[make.group(size=step // 2)]))
    site(cluster.groups.get().get_absolute_url() + "?tz=Europe/Berlin")
    x, y = middle_of(page.locator(".nsewdrag[data-subplot=xy]"))
    page.mouse.move(x - 300, y)
    page.mouse.down()
    page.mouse.move(x + 300, y, steps=4)
    page.mouse.up()
    expect(page.locator("#zoomed")).to_contain_text("These figures are from now")
    page.locator("#zoomed a").click()
    expect(page.locator("#past")).to_contain_text(re.compile(r"Oct 25 02:2\d:\d\d CET"))
    shown = page.locator("#past").inner_text()
    page.locator(".popover summary").click()
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(re.compile("CET"))
    assert page.locator("#past").inner_text() == shown

    site("/clusters/prod/nodes/?tz=Europe/Berlin&at=teatime")
    page_errors[:] = [error for error in page_errors if "400" not in error]
    page.get_by_label("As it was at").fill("Oct 25 02:30:00 CEST")
    page.get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile("at=2026-10-25T00:30:00Z"))


def test_the_overview_says_that_pods_got_a_node(site, page):
    import_frames("shop", read_frames([RECORDINGS / "healthy-cycle"]))
    site("/clusters/shop/")
    expect(page.locator("#placed")).to_contain_text("got a node through the scale-up")


def test_a_cloud_fault_is_one_row_and_search_opens_it(site, page, cluster, clock):
    verdicts = [(Cause.CLOUD_CAPACITY, level) for level in (Certainty.CONFIRMED, Certainty.LIKELY) * 2]
    for step, (cause, level) in enumerate([*verdicts, (Cause.SCALE_UP_IN_PROGRESS, Certainty.CONFIRMED)]):
        clock.now = make.at(15 * step)
        record(cluster, make.analysis(clock.now, workloads=[make.workload("redis", cause, certainty=level)]))
    site("/clusters/prod/decisions/")
    expect(page.locator("main li").filter(has_text=Cause.CLOUD_CAPACITY.label)).to_have_count(1)
    site("/search/?q=shop/redis-0")
    page.get_by_role("link", name="shop/redis-0").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(Cause.CLOUD_CAPACITY.label)


def test_a_past_page_shows_a_scale_up_in_progress_and_the_pods_that_wait_for_it(site, page):
    cluster = import_frames("shop", read_frames([RECORDINGS / "spread-overshoot"])).cluster
    moment, row = "?at=2026-12-25T11:03:20Z", page.locator("main tbody tr")
    site("/clusters/shop/scale-ups/")
    expect(row).to_contain_text("Ready")
    site(f"/clusters/shop/scale-ups/{moment}")
    expect(row).to_contain_text("In progress")
    site(cluster.groups.get(name="workers-a").get_absolute_url() + moment)
    expect(page.get_by_role("main")).to_contain_text(re.compile(r"Pending pods for it\s*14"))
