import json
from datetime import UTC, datetime

import pytest

from decisions.cluster.errors import InputError
from decisions.models import Channel, Delivery, ReportSchedule
from decisions.reports.prices import PriceTable
from decisions.reports.schedules import last_period, next_end
from decisions.services import reports, tick
from decisions.services.configuration import apply_configuration
from decisions.services.reports import send_due_reports

DAILY = "reports:\n  - {name: daily, every: day, cluster: prod, channel: team}\n"


@pytest.fixture
def configure(db, clock, settings, tmp_path):
    Channel.objects.create(name="team", kind="slack", takes="named")
    Channel.objects.create(name="pager", kind="pagerduty", takes="pages")
    settings.CONFIG_FILE, settings.BASE_URL = str(tmp_path / "whyscale.yaml"), "https://whyscale.example"

    def apply(text):
        (tmp_path / "whyscale.yaml").write_text(text)
        apply_configuration()

    return apply


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_a_period_is_sent_once_with_a_link_that_opens(prod, configure, clock, client):
    configure(DAILY + "prices:\n  currency: EUR\n  hourly: {m5.xlarge: 2}\n")
    send_due_reports()
    assert not Delivery.objects.exists()
    clock.now = utc(2026, 11, 3, 0, 6)
    for _ in range(2):
        tick.WORK[next(job.name for job in tick.tick() if job.name == "reports")]()
        apply_configuration()
        clock.advance(minutes=5)
    notice = json.loads(Delivery.objects.get(event="notice").message)["data"]
    assert notice["title"] == "Period report: prod, 2026-11-02 00:00:00 to 2026-11-03 00:00:00 UTC"
    assert any("1.5 excess node-hours (3.00 EUR)" in line for line in notice["lines"])
    page = client.get(notice["url"].removeprefix("https://whyscale.example")).text
    assert all(line in page for line in notice["lines"])


def test_two_workers_that_both_found_it_due_send_one(prod, configure, clock, monkeypatch):
    configure(DAILY)
    clock.advance(days=5)
    real = reports.period_report

    def overtaken(*arguments):
        monkeypatch.setattr(reports, "period_report", real)
        send_due_reports()
        return real(*arguments)

    monkeypatch.setattr(reports, "period_report", overtaken)
    send_due_reports()
    assert Delivery.objects.filter(event="notice").count() == 1


def test_one_that_cannot_be_sent_says_why_and_stays_due(configure, clock, client):
    configure(DAILY + "  - {name: fleet, every: day, channel: team}\n")
    clock.advance(days=1)
    send_due_reports()
    assert [delivery.title[:27] for delivery in Delivery.objects.all()] == ["Period report: all clusters"]
    assert "There is no cluster named &#x27;prod&#x27;." in client.get("/reports/").text
    configure(DAILY.replace("cluster: prod, ", ""))
    send_due_reports()
    assert (Delivery.objects.count(), ReportSchedule.objects.get().last_error) == (2, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DAILY.replace("team", "pager"), "Report daily: The channel 'pager' takes alerts only"),
        (DAILY.replace("team", "nope"), "no channel named 'nope'"),
        (DAILY.replace("day,", "hour,"), "day, week or month"),
        (DAILY.replace("day,", "day, timezone: Mars/Base,"), "a time zone such as"),
        (DAILY + DAILY[9:], "declared 2 times"),
        ("prices: {hourly: {a: -1}}", "price of 'a'"),
        ("prices: {hourly: {a: 2000000000}}", "price of 'a'"),
        ("prices: {m5.large: 1}", "no setting called `m5.large`"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(configure, text, message):
    configure("prices: {hourly: {a: 1}}")
    with pytest.raises(InputError, match=message):
        configure(text)
    assert PriceTable.stored() == PriceTable({"a": 1}, "USD")


@pytest.mark.parametrize(
    ("every", "zone", "now", "start", "end", "following"),
    [
        ("week", "UTC", (2026, 11, 2), (2026, 10, 26), (2026, 11, 2), (2026, 11, 9)),
        ("month", "UTC", (2027, 1, 31), (2026, 12, 1), (2027, 1, 1), (2027, 2, 1)),
        ("day", "Europe/Berlin", (2026, 10, 26, 9), (2026, 10, 24, 22), (2026, 10, 25, 23), (2026, 10, 26, 23)),
    ],
)
def test_periods_run_from_local_midnight(every, zone, now, start, end, following):
    assert last_period(every, zone, utc(*now)) == (utc(*start), utc(*end))
    assert next_end(every, zone, utc(*now)) == utc(*following)
