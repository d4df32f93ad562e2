import csv
import io
import re
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dashboard.cli.report import FORMATS
from dashboard.exports import spreadsheet
from dashboard.exports.document import Bullets, Column, Document, Paragraph, Table
from dashboard.exports.formats import MEDIA_TYPES
from dashboard.exports.markdown import to_markdown
from decisions.services.record import record
from tests import factories as f

KINDS = pytest.mark.parametrize("kind", ["incident", "period"])
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Outline(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.words.append(data)


def download(client, kind, extension, query="cluster=prod&since=2026-11-02T08:00Z"):
    response = client.get(f"/reports/{kind}.{extension}?{query}")
    assert (response.status_code, response["Content-Type"]) == (200, MEDIA_TYPES[extension])
    return response.getvalue().decode()


def rows_of(text, **dialect):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), **dialect))


@KINDS
def test_every_format_tells_the_same(prod, client, kind):
    summary = client.get(f"/api/v1/reports/{kind}/?cluster=prod&since=2026-11-02T08:00Z").json()["summary"]
    assert "Whyscale observed 50% of this time. The rest is unknown." in summary
    for extension in ("html", "md", "json", "csv"):
        text = download(client, kind, extension)
        assert [line for line in summary if line not in text] == []
        assert "08:40:00" in text


@KINDS
def test_html_stands_alone_and_keeps_names_as_text(marked_up, client, kind):
    html = download(client, kind, "html")
    outline = Outline(html)
    assert "svg" in outline.tags
    assert not {"script", "img"} & set(outline.tags)
    assert "<img src=x>" in "".join(outline.words)
    assert {url.partition("/clusters")[0] for url in re.findall(r'href="([^"]*)', html)} == {
        "data:,",
        "http://testserver",
    }
    assert "\x1b" not in html


@KINDS
def test_markdown_keeps_names_as_text(marked_up, client, kind):
    outline = Outline(GITHUB.render(download(client, kind, "md")))
    assert (outline.tags.count("h1"), outline.tags.count("a")) == (1, 1 + (kind == "incident"))
    assert not {"img", "em"} & set(outline.tags)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("a1 _*#-+=.)|<>[]()~&\\!:/@", min_size=1, max_size=12).filter(str.strip))
def test_markdown_shows_any_text_as_it_is(text):
    blocks = [Paragraph(text), Bullets([text]), Table([Column("t")], [[text]])]
    shown = "".join(Outline(GITHUB.render(to_markdown(Document("t", "", blocks)))).words)
    plain = " ".join(text.split())
    assert [line for line in shown.splitlines() if line] == ["t", plain, plain, "t", plain]


def test_markdown_mentions_nobody_and_leaves_times_plain():
    text = to_markdown(Document("t", "", [Paragraph("At 11:30:45 `a`@team saw #12 and https://example.com")]))
    assert "At 11:30:45 `a@team` saw `#12` and `https://example.com`" in text


@KINDS
@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_holds_no_formula_however_it_is_split(marked_up, client, kind, delimiter):
    cells = [cell.strip(' "') for row in rows_of(download(client, kind, "csv"), delimiter=delimiter) for cell in row]
    assert any("é日本" in cell for cell in cells)
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text('=+-@;" \t\r\n\ufeffa\uff1d', max_size=8))
def test_no_cell_starts_a_formula(text):
    assert not any(part.strip(' "').startswith(tuple("=+-@\uff1d")) for part in spreadsheet.cell(text).split(";"))


def test_csv_is_one_table_that_a_spreadsheet_reads(prod, client):
    text = download(client, "period", "csv")
    rows = rows_of(text)
    assert text.startswith("\ufeffsection,cluster,subject,measure,value,start_utc,end_utc,text\r\n")
    assert {len(row) for row in rows} == {8}
    figures = {(row[0], row[2], row[3]): row[4] for row in rows}
    assert (figures["total", "", "pod_minutes"], figures["group", "general-1", "peak"]) == ("49", "10")
    assert (figures["pod", "shop/encoder-0", "seconds_to_schedule"], figures["group", "gpu", "max"]) == ("960", "")


def test_csv_streams(cluster, client, clock):
    record(cluster, f.analysis(workloads=[f.workload(pods=1200)]))
    chunks = list(client.get("/reports/incident.csv?cluster=prod").streaming_content)
    assert len(chunks) > 1
    assert b"".join(chunks).count(b"\r\npod,") == 1200


def test_a_chart_breaks_its_line_at_a_gap(prod, client):
    assert download(client, "period", "html").count('fill-opacity="0.14"') == 2


def test_the_change_from_the_period_before(prod, client):
    text = download(client, "period", "md", "cluster=prod&since=2026-11-02T08:20Z&until=2026-11-02T08:40Z")
    assert "| Pod-minutes stuck | 5 | 24 | down 79% |" in text


@KINDS
def test_a_cluster_with_no_data_says_so(cluster, client, kind):
    assert "Whyscale observed none of this time" in download(client, kind, "html", "cluster=prod")


def test_the_pages_link_to_their_reports(prod, client):
    for row in (prod.decisions.earliest("pk"), prod.scale_ups.earliest("pk")):
        link = re.search(r'href="(/reports/incident[^"]*)', client.get(row.get_absolute_url()).text)[1]
        assert "2 pods of shop/encoder waited" in client.get(link.replace("&amp;", "&")).text


def test_a_mistake_returns_to_the_form(prod, client):
    page = client.get("/reports/incident.pdf?cluster=prod&workload=web&since=soon")
    assert page.status_code == 400
    assert all(part in page.text for part in ("Since: Give a time", 'value="soon"', 'value="web"', "selected>prod"))


def test_pdf_without_its_extra_says_how_to_get_it(prod, client, monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    assert "pip install '.[pdf]'" in client.get("/api/v1/reports/period/?format=pdf").json()["detail"]


def test_the_command_offers_every_format():
    assert set(FORMATS) == set(MEDIA_TYPES)
