from datetime import UTC, datetime, timedelta

import pytest

from decisions.alerts.rules import seconds_in
from decisions.cluster.errors import InputError
from decisions.queries.times import parse_when


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("10 min", 600), ("2W", 1_209_600)])
def test_an_age_and_a_rules_duration_are_written_alike(text, seconds):
    assert parse_when(text) == parse_when(f"now-{text}") == timedelta(seconds=seconds)
    assert seconds_in(text) == seconds


def test_a_bare_number_is_never_an_age():
    assert parse_when("20261102") == datetime(2026, 11, 2, tzinfo=UTC)
    for text in ("90", "-", ""):
        with pytest.raises(InputError):
            parse_when(text)
