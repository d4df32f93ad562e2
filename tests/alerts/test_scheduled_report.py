from datetime import UTC, datetime

from decisions.models import Delivery
from decisions.reports.schedules import ScheduleSpec
from decisions.services.reports import declare_schedules, send_due_reports
from tests.reports import sample_history


def test_its_summary_and_link_reach_a_webhook_through_the_outbox(channel, receiver, send, clock, client):
    clock.now = sample_history.minute(120)
    sample_history.record_history()
    channel("team")
    declare_schedules([ScheduleSpec(name="daily", channel="team", every="day", cluster="prod")])
    clock.now = datetime(2026, 11, 3, 0, 6, tzinfo=UTC)
    send_due_reports()
    assert (Delivery.objects.filter(event="notice").count(), receiver.requests) == (1, [])
    for _ in range(2):
        send()
        clock.advance(minutes=5)
    [request] = receiver.requests
    notice = request.json["data"]
    assert notice["title"] == "Period report: prod, 2026-11-02 00:00:00 to 2026-11-03 00:00:00 UTC"
    assert any("1.5 excess node-hours" in line for line in notice["lines"])
    assert notice["url"].startswith("https://whyscale.example/reports/period.html?")
    page = client.get(notice["url"].removeprefix("https://whyscale.example")).text
    assert all(line in page for line in notice["lines"])
