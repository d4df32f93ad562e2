"""Headless Chromium, as installed on the machine."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.live.processes import find_program

_OFFLINE = ("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")


@contextmanager
def chromium():
    """Gives a Playwright Browser that resolves no name but loopback."""
    program = find_program("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_OFFLINE]) as browser,
    ):
        yield browser


def watch_errors(page):
    """A list that gains each console error, CSP violation and uncaught exception."""
    errors = []
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: errors.append(str(error)))
    return errors
