from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster.times import parse_duration, parse_time
from decisions.cluster_autoscaler.log import read_log
from tests.cluster_autoscaler.builders import RECORDINGS, START, at, line

QUICK = settings(derandomize=True, max_examples=100, deadline=None)


@pytest.mark.parametrize(
    ("header", "near", "expected"),
    [
        ("1231 23:59:58", "2027-01-01T00:00:05", "2026-12-31T23:59:58"),
        ("0101 00:00:02", "2026-12-31T23:59:59", "2027-01-01T00:00:02"),
        ("0229 10:00:00", "2026-01-01T00:00:00", "2024-02-29T10:00:00"),
    ],
)
def test_the_year_is_the_nearest(header, near, expected):
    (record,) = read_log(f"I{header}.000000 1 a.go:1] x", parse_time(near))
    assert record.at == parse_time(expected)


def test_without_a_time_to_be_near_the_year_comes_from_a_message():
    text = "I0726 11:03:48.000000 1 a.go:1] x\nI0726 11:03:49.000000 1 a.go:1] until 2023-07-24 08:15:02.6 +0000 UTC"
    assert read_log(text, None)[0].at == datetime(2023, 7, 26, 11, 3, 48, tzinfo=UTC)
    assert read_log(text.splitlines()[0], None)[0].at is None


def test_the_runtimes_time_beats_a_header_in_another_zone():
    text = "2026-11-02T08:00:00.000000001Z E1102 17:00:00.000000 1 a.go:1] no\n2026-11-02T08:00:01Z \tcode: 403"
    (record,) = read_log(text, None)
    assert (record.at, record.severity, record.message) == (START, "E", "no\n\tcode: 403")


def test_json_records_have_milliseconds_and_errors():
    info, error = read_log('{"ts":1793606400000.0,"msg":"a\\nb","v":4}\n{"ts":1793606401000,"msg":"c","err":"d"}', None)
    assert (info.at, info.severity, info.message) == (START, "I", "a\nb")
    assert (error.at, error.severity, error.message) == (at(1), "E", "c: d")


@pytest.mark.parametrize("header", ["1 reflector.go:411] ", "reflector.go:411] ", "08:00:00.1  1 a.go:4] "])
def test_a_cut_header_starts_a_record(header):
    assert [record.message for record in read_log(f"{header}one\n{header}two", START)] == ["one", "two"]


def test_bare_messages_are_records_of_their_own():
    records = read_log("Failed: x\ncaused by: y\n2 unregistered nodes present", None)
    assert [record.message for record in records] == ["Failed: x\ncaused by: y", "2 unregistered nodes present"]


def test_a_real_log_survives_crlf_and_collapsed_spaces_and_reads_back_the_same():
    text = (RECORDINGS / "no-capacity" / "20261225T110020Z" / "autoscaler.log").read_text()
    records = read_log(text, START)
    assert any(record.message.count("\n") > 5 for record in records)
    assert read_log("\ufeff" + text.replace("\n", "\r\n"), START) == records
    assert read_log("\n".join(record.raw for record in records), START) == records
    collapsed = read_log("\n".join(" ".join(each.split()) for each in text.splitlines()), START)
    assert [(r.at, r.message.split()) for r in collapsed] == [(r.at, r.message.split()) for r in records]


@QUICK
@given(st.lists(st.tuples(st.integers(-(10**7), 10**7), st.sampled_from("IWEF"), st.text("ab ]:{", min_size=1))))
def test_what_is_written_is_read(written):
    records = read_log("\n".join(line(seconds, text, severity) for seconds, severity, text in written), START)
    expected = [(at(seconds), severity, text.rstrip()) for seconds, severity, text in written]
    assert [(record.at, record.severity, record.message) for record in records] == expected


PIECES = ["I1399 25:61:61.1 1 a.go:1] ", "9999-99-99T99:99:99Z ", '{"msg":"', '","ts":1e99}', "{", "\n", "\r", " ", "x"]


@QUICK
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_damaged_text_loses_nothing_and_reads_back_the_same(text):
    records = read_log(text, START)
    assert "".join(record.raw for record in records).count("x") == text.count("x")
    assert read_log("\n".join(record.raw for record in records), START) == records


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h2m3.5s", 3723.5), ("0", 0), ("-90s", -90), ("1500ms", 1.5), ("10", None), ("", None)]
)
def test_go_durations(text, seconds):
    assert parse_duration(text) == (None if seconds is None else timedelta(seconds=seconds))


def test_go_times():
    assert parse_time("2026-11-02 09:00:00.000000001 +0100 CET m=+1.5") == START
    assert parse_time("0001-01-01 00:00:00 +0000 UTC") is None
