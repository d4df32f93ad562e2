from datetime import timedelta

import pytest

from dashboard.templatetags.values import duration
from tests.dashboard.sample_history import chart, words


def test_as_it_was_at_reads_the_records_of_that_moment(client, told):
    assert "2 pods cannot get a node" in words(client.get("/clusters/prod/"))
    earlier = client.get("/clusters/prod/?at=2026-11-02T08:00:40Z")
    assert "1 pod cannot get a node" in words(earlier)
    assert "1 pod for 40 s" in words(earlier)
    assert "2 of 10" in words(earlier)
    assert b"data-refresh" not in earlier.content
    assert "Waiting as expected shop/encoder-0" in words(client.get("/clusters/prod/?at=2026-11-02T08:00:20Z"))
    assert "1 pod cannot get a node" in words(client.get("/?at=2026-11-02T08:00:40Z"))


def test_a_moment_that_was_not_seen_says_so(client, told):
    text = words(client.get("/clusters/prod/?at=2026-11-01"))
    assert "was not reading this cluster" in text
    assert "No pod" not in text
    assert "Time to schedule Not known" in text


def test_the_zone_in_the_url_applies_to_text_charts_and_typed_times(client, told):
    response = client.get(told.groups.get().get_absolute_url(), {"tz": "Asia/Kolkata", "at": "2026-11-02T13:31"})
    assert "As it was at Nov 02 13:31:00 IST" in words(response)
    assert chart(response)["Scale-up"]["x"] == ["2026-11-02 13:30:45"]
    assert b'href="/clusters/prod/zones/?at=2026-11-02T13:31&amp;tz=Asia/Kolkata"' in response.content
    assert "13:31:00 IST" in words(client.get("/", {"tz": "Asia/Kolkata", "at": "2026-11-02 08:01 UTC"}))
    assert "Nov 02 08:00:45" in words(client.get("/clusters/prod/"))


def test_a_range_leaves_out_what_lies_outside_it(client, told):
    def listed(**query):
        return len(client.get("/clusters/prod/scale-ups/", query).context["page"].rows)

    assert listed() == listed(range="all") == listed(until="2026-11-02T08:00:45Z") == 1
    assert listed(until="2026-11-02T08:00:44Z") == listed(since="1m") == 0


def test_since_and_until_follow_the_reader_until_a_link_replaces_them(client, told):
    page = client.get("/clusters/prod/decisions/?since=2h&until=1h").content.decode()
    assert 'href="/clusters/prod/zones/?since=2h&amp;until=1h"' in page
    assert 'href="/clusters/prod/decisions/?range=1h"' in page
    assert 'href="/clusters/prod/decisions/?range=all">Show all history' in page
    assert page.count('name="since" value="2026-') == page.count('name="until" placeholder') == 1


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("at=yesterday", "at is not a time"),
        ("range=1y", "range takes one of"),
        ("tz=../etc", "tz takes the name of a time zone"),
        ("tz=Europe", "tz takes the name of a time zone"),
        ("since=2026-11-03&until=2026-11-02", "starts after it ends"),
        ("page=two", "page takes a whole number"),
    ],
)
def test_a_bad_parameter_is_named(client, cluster, query, reason):
    response = client.get(f"/clusters/prod/?{query}")
    assert response.status_code == 400
    assert reason in words(response)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (59, "59 s"), (90, "1 min 30 s"), (725, "12 min"), (3600, "1 h"), (90_000, "1 d 1 h"), (-5, "0 s")],
)
def test_durations(seconds, text):
    assert duration(timedelta(seconds=seconds)).split() == text.split()
