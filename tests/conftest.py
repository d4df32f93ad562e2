"""Fixtures for all tests. tests/settings.py keeps them away from the user's data, kubeconfig and AWS account."""

import re
from datetime import timedelta

import pytest

from decisions.cluster_autoscaler.flag_versions import FIRST_VERSIONS
from decisions.diagnosis.wording.fix_notes import notes_on
from tests import factories


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return never_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return never_skipped((yield))


def never_skipped(report):
    """A skip would let CI pass with a program, a commit or a folder of cases missing."""
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"No test may be skipped: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


class Clock:
    def __init__(self):
        self.now = factories.START

    def advance(self, **delta):
        self.now += timedelta(**delta)
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """Stops `django.utils.timezone.now` at `factories.START`, until it is advanced or set."""
    stopped = Clock()
    monkeypatch.setattr("django.utils.timezone.now", lambda: stopped.now)
    return stopped


@pytest.fixture
def cluster(db):
    """A live cluster named prod, with no history."""
    return factories.cluster()


@pytest.fixture(autouse=True)
def fixes_list_the_flags_that_they_name(monkeypatch):
    """Checks every fix that any test words, since the version warnings depend on `Advice.flags`."""

    def checked(advice, context):
        named = set(re.findall(r"(?<![\w-])--([a-z][a-z-]+)", advice.summary)) & FIRST_VERSIONS.keys()
        assert advice.when == "check" or named == set(advice.flags), advice.summary
        return notes_on(advice, context)

    monkeypatch.setattr("decisions.diagnosis.wording.fixes.notes_on", checked)
