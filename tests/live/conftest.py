"""Real services. Each starts when a test first asks for it, and is shared for the session.

A test may `stop()`, `kill()`, `start()` or `restart()` any of them: the next test finds it running again.
"""

import signal
from pathlib import Path

import pytest

from tests.live.chromium import chromium, watch_errors
from tests.live.control_plane import ControlPlane
from tests.live.services import Alertmanager, Postgres, Redis


def pytest_itemcollected(item):
    if item.path.is_relative_to(Path(__file__).parent):
        item.add_marker(pytest.mark.live)


@pytest.fixture(scope="session", autouse=True)
def _stop_services_when_terminated():
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    yield
    signal.signal(signal.SIGTERM, previous)


def _for_the_session(service):
    @pytest.fixture(scope="session")
    def fixture():
        with service() as started:
            yield started

    return fixture


_control_plane = _for_the_session(ControlPlane)
_redis = _for_the_session(Redis)
_postgres = _for_the_session(Postgres)
_alertmanager = _for_the_session(Alertmanager)


@pytest.fixture
def control_plane(_control_plane):
    """etcd and the API server alone, emptied after the test. With no controllers, objects stay as they are applied."""
    _control_plane.controller_manager.kill()
    _control_plane.scheduler.kill()
    yield _control_plane
    _clean(_control_plane)


@pytest.fixture
def kube(_control_plane):
    """The `Admin` of a cluster with controllers and a scheduler, emptied after the test.

    To restart a part of it, ask for `control_plane` first: `def test(control_plane, kube)`.
    """
    _control_plane.controller_manager.start()
    _control_plane.scheduler.start()
    yield _control_plane.admin
    _clean(_control_plane)


def _clean(control_plane):
    control_plane.etcd.start()
    control_plane.api_server.start()
    control_plane.admin.clean()


@pytest.fixture
def kubeconfig(_control_plane):
    """The path of a kubeconfig that has the rights of deploy/rbac.yaml and no others."""
    return _control_plane.reader_kubeconfig


@pytest.fixture
def redis(_redis):
    """Empty."""
    with _redis.start().client() as client:
        client.flushall()
    return _redis


@pytest.fixture
def postgres(_postgres):
    return _postgres.start()


@pytest.fixture
def database_url(postgres):
    """Of a new, empty PostgreSQL database."""
    return postgres.new_database()


@pytest.fixture
def alertmanager(_alertmanager):
    return _alertmanager.start()


@pytest.fixture(scope="session")
def browser():
    # Playwright runs an event loop in this thread, in which Django would refuse to query.
    with pytest.MonkeyPatch.context() as patch, chromium() as started:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield started


@pytest.fixture
def page(browser):
    """A Playwright page with no cookies, at desktop size."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        yield context.new_page()


@pytest.fixture
def page_errors(page):
    return watch_errors(page)


@pytest.fixture(autouse=True)
def no_kept_connections(monkeypatch):
    """A process keeps its connections, so a test would otherwise use the credentials of the one before."""
    monkeypatch.setattr("decisions.sources.kubernetes.api._links", {})
