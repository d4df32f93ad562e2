"""Fixtures for all tests. tests/settings.py keeps them away from the user's data, kubeconfig and AWS account."""

from datetime import timedelta

import pytest

from tests import factories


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
