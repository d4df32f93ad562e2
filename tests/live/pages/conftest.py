import pytest

from tests.dashboard.sample_history import record_history
from tests.factories import at


@pytest.fixture
def site(browser, live_server, page, page_errors, transactional_db):
    """Opens a path in Chromium. The test fails on any console error, CSP violation or request to another origin."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_default_timeout(30_000)

    def visit(path):
        page.goto(live_server.url + path)
        if page.locator(".chart").count():
            page.wait_for_selector("[data-drawn]")

    yield visit
    assert page_errors == []
    assert [url for url in requests if not url.startswith((live_server.url, "data:", "blob:"))] == []


@pytest.fixture
def told(site, cluster, clock):
    clock.now = at(140)
    return record_history(cluster)
