"""Logging in with a real browser, which alone enforces the Content-Security-Policy and the cookie rules."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.access.provider import Provider
from tests.live.deploy.containers import output_of
from tests.live.stack import WHYSCALE, Stack

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def site():
    with Provider() as provider:
        provider.claims = {"sub": "1", "preferred_username": "ben", "groups": ["dev"]}
        variables = {f"WHYSCALE_{name}": value for name, value in provider.variables.items()}
        with Stack(**variables, WHYSCALE_OIDC_VIEWERS="group:dev") as stack:
            output_of(*WHYSCALE, "user", "add", "ana", "--role", "admin", input=PASSWORD, env=stack.environment)
            yield stack


def assert_accessible(page):
    violations = Axe().run(page).response["violations"]
    assert [item["id"] for item in violations if item["impact"] in ("serious", "critical")] == []


def test_an_admin_logs_in_through_a_tunnel_and_makes_a_token(site, page, page_errors):
    site.environment["WHYSCALE_BASE_URL"] = "https://whyscale.example.com"
    with site.serve() as server:
        page.goto(f"{server.url}/settings/tokens/")
        assert_accessible(page)
        page.get_by_label("Name").fill("ana")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("textbox", name="Name").fill("prometheus")
        page.get_by_role("button", name="Create token").click()
        assert page.locator("main pre").inner_text().startswith("whyscale_")
        assert_accessible(page)
        page.get_by_role("button", name="Revoke prometheus").click()
        page.get_by_text("No tokens yet").wait_for()
        page.get_by_role("button", name="Log out").click()
        page.wait_for_url("**/login/")
    assert page_errors == []


def test_a_viewer_comes_back_from_the_provider_to_the_page_they_wanted(site, page):
    site.environment["WHYSCALE_BASE_URL"] = ""
    with site.serve() as server:
        page.goto(f"{server.url}/settings/tokens/")
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_text("you are a viewer").wait_for()
        assert page.url == f"{server.url}/settings/tokens/"
