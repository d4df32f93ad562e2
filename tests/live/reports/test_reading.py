"""Reports and the API's docs, in Chromium and through Pango."""

import os
import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.live.pages.conftest import site as site
from tests.live.processes import ROOT, find_program
from tests.reports import sample_history


@pytest.fixture
def prod(site, clock):
    clock.now = sample_history.minute(120)
    return sample_history.record_history()


def serious_findings(page):
    violations = Axe().run(page).response["violations"]
    return [found["id"] for found in violations if found["impact"] in ("serious", "critical")]


def test_from_the_form_to_a_report_and_its_saved_file(prod, site, page):
    site("/clusters/prod/")
    page.get_by_role("link", name="Reports").click()
    assert serious_findings(page) == []
    page.get_by_label("Workload (optional)").fill("shop/encoder")
    with page.expect_download() as download:
        page.get_by_role("button", name="HTML").first.click()
    assert download.value.suggested_filename == "whyscale-incident-prod-2026-11-02.html"
    page.get_by_role("button", name="Open").first.click()
    page.get_by_text("2 pods of shop/encoder waited for a node, for 34 pod-minutes").wait_for()
    assert serious_findings(page) == []
    assert "for 34 pod-minutes" in download.value.path().read_text()
    for path in ("/reports/incident.html?cluster=prod", "/reports/period.html"):
        page.set_viewport_size({"width": 390, "height": 800})
        site(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_api_docs_work_under_the_content_security_policy(prod, site, page):
    site("/api/v1/docs/")
    page.locator('[data-path="/api/v1/clusters/"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert '"prod"' in page.locator(".live-responses-table .highlight-code").first.inner_text()


@pytest.mark.parametrize("kind", ["incident", "period"])
def test_a_pdf_holds_the_report(db, clock, client, kind, caplog):
    clock.now = sample_history.minute(120)
    sample_history.record_history()
    pdf = client.get(f"/reports/{kind}.pdf?cluster=prod&since=2h").content
    text = subprocess.run([find_program("pdftotext"), "-", "-"], input=pdf, capture_output=True, check=True).stdout
    assert all(part in text for part in (b"1.5 excess node-hours", b"Not observed", b"Gaps in collection"))
    assert [entry.message for entry in caplog.records if entry.name == "weasyprint"] == []


def test_a_pdf_fetches_nothing(monkeypatch, tmp_path):
    from dashboard.exports import html

    (tmp_path / "a.css").write_text("body::after { content: 'fetched' }")
    monkeypatch.setattr(html, "to_html", lambda _: f'<link rel="stylesheet" href="{(tmp_path / "a.css").as_uri()}">own')
    text = subprocess.run([find_program("pdftotext"), "-", "-"], input=html.to_pdf(None), capture_output=True).stdout
    assert text.split() == [b"own"]


def test_the_api_and_the_figures_are_the_same_on_postgresql(database_url):
    tests = ["tests/api/test_every_endpoint.py", "tests/api/test_records.py", "tests/reports"]
    tests += ["-k", "schema_says or matches_nothing or paging or cursor or as_they_were or waste or same_incident"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=os.environ | {"TEST_DATABASE_URL": database_url},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-6000:]
