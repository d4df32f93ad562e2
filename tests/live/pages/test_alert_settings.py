"""The warnings and refusals of the alert settings, in Chromium."""

import re

from playwright.sync_api import expect

from decisions.alerts.evaluate import evaluate_records
from decisions.alerts.transports.base import Destination
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.verdict import Waiting
from decisions.reports.schedules import ScheduleSpec
from decisions.services.channels import add_channel
from decisions.services.record import record
from decisions.services.reports import declare_schedules
from tests.factories import analysis, at, workload


def test_a_channel_warns_of_links_rules_and_reports(site, page, page_errors, settings, monkeypatch):
    settings.BASE_URL = ""
    monkeypatch.setattr("dashboard.alerts.channels.TEST_WAIT_SECONDS", 0)
    add_channel("ops", "slack", Destination("https://hooks.example/x"))
    declare_schedules([ScheduleSpec(name="daily", every="day", channel="ops")])
    page.on("dialog", lambda dialog: dialog.accept())
    main = page.get_by_role("main")
    site("/alerts/channels/ops/")
    page.get_by_role("button", name="Send test").click()
    expect(main).to_contain_text("Alerts have no link")
    page.get_by_text("Change or remove").click()
    page.get_by_label("Takes").select_option("named")
    page.get_by_role("button", name="Save").click()
    expect(main).to_contain_text("Rule workload-blocked sends to no channel")
    page.get_by_text("Change or remove").click()
    page.get_by_role("button", name="Remove").click()
    expect(main).to_contain_text("Report daily is sent to ops")
    assert "400" in page_errors.pop()
    site("/alerts/rules/")
    expect(main).to_contain_text("Rule zone-imbalance sends to no channel")


def test_a_silence_and_a_changed_rule_reach_an_open_alert(site, page, cluster, clock):
    def collect(*minutes, workloads=()):
        for minute in minutes:
            clock.now = at(minutes=minute)
            record(cluster, analysis(clock.now, workloads=workloads), None)
            evaluate_records(cluster, clock.now)
        site("/alerts/")

    stuck = [workload(certainty=Certainty.POSSIBLE, stuck_for_certain=True, waiting=Waiting(helps=False))]
    main = page.get_by_role("main")
    collect(0, workloads=stuck)
    page.get_by_role("link", name="shop/encoder").click()
    page.get_by_label("For", exact=True).select_option("7d")
    page.get_by_role("button", name="Silence", exact=True).click()
    expect(main).to_contain_text("The silence has begun")
    collect(1, 4)
    expect(main).to_contain_text("No open alerts")
    collect(5, 7, workloads=stuck)
    expect(main).to_contain_text(re.compile(r"Page\s+Silenced"))
    site("/alerts/rules/workload-blocked/")
    page.get_by_label("Resolves after").fill("10m")
    page.get_by_role("button", name="Save").click()
    expect(main).to_contain_text("applies from the next collection")
    collect(8, 17)
    expect(main).to_contain_text("Clearing")
    collect(18)
    expect(main).to_contain_text("No open alerts")
