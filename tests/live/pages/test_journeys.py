"""What a person does with the pages, in Chromium."""

import re

from playwright.sync_api import expect

from dashboard.cli.demo import RECORDINGS
from decisions.diagnosis.codes import Cause
from decisions.models import Cluster
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from decisions.sources.files import read_frames
from tests import factories as make
from tests.dashboard.sample_history import MARKUP, moment, record_history
from tests.factories import at
from tests.live.pages.axe import serious_findings


def middle_of(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_from_the_demo_to_a_copied_fix_in_two_clicks(site, page):
    name = "daemonset-overhead"
    make.cluster(name, kind="demo", title="The incident", watched=False)
    import_frames(name, read_frames([RECORDINGS / name]), kind=Cluster.Kind.DEMO)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    site("/")
    page.get_by_role("link", name="The incident").click()
    page.locator("#attention a").first.click()
    expect(page.locator("h1")).to_have_text("DaemonSets take the room")
    expect(page.locator(".sentence")).to_contain_text("2820m")
    button = page.get_by_role("button", name="Copy the").first
    expect(button).to_be_in_viewport()
    button.click()
    expect(button).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#fix pre").first.text_content() != ""


def test_by_keyboard_from_a_pods_name_to_its_cause(site, told, page):
    site("/")
    page.keyboard.press("/")
    page.keyboard.type("pod/encoder-0-1\n")
    page.wait_for_url(re.compile("/search/"))
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab", "Enter"):  # Skip to the content, past the form, the first match.
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("DaemonSets take the room")


def test_a_timeline_gives_values_zooms_and_opens_its_markers(site, told, page):
    site(told.groups.get().get_absolute_url() + "?tz=Europe/Berlin")
    x, y = middle_of(page.locator(".nsewdrag[data-subplot=xy]"))
    page.mouse.move(x - 300, y)
    expect(page.locator(".readout")).to_contain_text(re.compile(r"09:00:\d\d.*Target2"))
    page.mouse.down()
    page.mouse.move(x + 300, y, steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile(r"since=2026-11-02T09%3A00.*until=2026-11-02T09%3A01"))
    page.wait_for_selector("[data-drawn]")
    page.mouse.move(*middle_of(page.locator(".subplot.xy3 .point").first))
    expect(page.locator(".hovertext")).to_contain_text("Scale-up: +2")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("Scale-up of 2 nodes, where 1 was needed")
    expect(page.locator(".crumbs")).to_contain_text("09:00:45 CET")


def test_markup_in_a_groups_name_is_text_in_charts(site, cluster, clock, page):
    clock.now = at(140)
    record_history(cluster, name=MARKUP)
    site("/clusters/prod/groups/")
    expect(page.locator(".legendtext")).to_have_text(f"general-1{MARKUP}")
    page.mouse.move(*middle_of(page.locator(".nsewdrag")))
    expect(page.locator(".readout")).to_contain_text(f"general-1{MARKUP}")
    assert page.locator("#markup, a[href='/away'], .plot a").count() == 0
    site(cluster.groups.get().get_absolute_url())
    page.mouse.move(*middle_of(page.locator(".subplot.xy3 .point").nth(1)))
    expect(page.locator(".hovertext")).to_contain_text(f"old-general-1{MARKUP}")
    assert page.locator("#markup, a[href='/away'], .plot a").count() == 0


def test_a_refresh_keeps_scroll_selection_focus_and_what_is_open(site, told, page, clock):
    page.clock.install()
    page.set_viewport_size({"width": 1200, "height": 400})
    site("/clusters/prod/")
    page.get_by_text("2 set").click()
    link = page.get_by_role("link", name="shop/encoder-0").first
    link.focus()
    page.get_by_text("It asks for 3000m").first.select_text()
    page.evaluate("scrollTo(0, 30)")
    state = "[scrollY, String(getSelection()), document.querySelector('#autoscaler details').open]"
    link.focus()
    before = page.evaluate(state)

    clock.now, later = at(150), moment(10)
    record(
        told,
        make.analysis(
            later.at,
            autoscaler=later.autoscaler,
            workloads=[*later.workloads, make.workload("new", Cause.POD_TOO_LARGE, pods=9)],
        ),
    )
    page.clock.fast_forward(16_000)
    expect(page.locator("h1")).to_have_text("12 pods cannot get a node")
    expect(page.locator("#attention li a")).to_have_text(["shop/new", "shop/encoder-0"])
    expect(link).to_be_focused()
    assert page.evaluate(state) == before == [30, "It asks for 3000m CPU; a new node has 2820m left.", True]

    clock.now = at(600)
    page.clock.fast_forward(16_000)
    expect(page.locator("#stale")).to_contain_text("This data is 7")
    expect(link).to_be_focused()


def test_a_page_that_cannot_refresh_says_so_until_it_can(site, told, page, page_errors):
    page.clock.install()
    site("/clusters/prod/")
    page.context.set_offline(True)
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("alert")).to_contain_text("no longer updating")
    expect(page.get_by_text("Live", exact=True)).to_be_hidden()
    page.context.set_offline(False)
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("alert")).to_have_count(0)
    page_errors[:] = [error for error in page_errors if "ERR_INTERNET_DISCONNECTED" not in error]


def test_time_zone_moment_filter_and_theme_last_from_page_to_page(site, told, page):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    site("/clusters/prod/")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Theme").click()
    page.get_by_role("button", name="UTC").click()
    page.wait_for_url(re.compile("tz=Asia"))
    page.get_by_text("Choose a time").click()
    page.get_by_label("As it was at").fill("2026-11-02 17:00:20")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("link", name="Why not scaled").click()
    page.get_by_label("Cause").select_option("too-new")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url(re.compile("cause=too-new"))
    expect(page.locator("#past")).to_contain_text("As it was at Nov 02 17:00:20 JST")
    expect(page.locator("#list li")).to_contain_text("Too new for a scale-up")
    assert page.evaluate(background) != light
    page.get_by_role("button", name="JST").click()
    expect(page.locator("#past")).to_contain_text("As it was at Nov 02 08:00:20 UTC")


def test_a_paste_on_a_phone(site, page):
    page.set_viewport_size({"width": 375, "height": 700})
    site("/")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Paste", exact=True).click()
    page.get_by_label("Or files").set_input_files(list(max((RECORDINGS / "max-size").iterdir()).iterdir()))
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".result h2").first).to_contain_text("Group at its maximum")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert not Cluster.objects.exists()
    assert serious_findings(page) == []


def test_what_if_a_zone_is_lost(site, page):
    import_frames("shop", read_frames([RECORDINGS / "max-size"]))
    site("/clusters/shop/")
    page.get_by_role("link", name="What-if").click()
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="See what would happen").click()
    expect(page.locator("h1")).to_contain_text("would stay stuck")
    expect(page.get_by_role("checkbox").first).to_be_checked()
    page.locator("summary", has_text="The evidence").first.click()
    assert serious_findings(page) == []
