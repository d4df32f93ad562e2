"""One file with no script and nothing to fetch, and its PDF."""

from collections.abc import Iterable

from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.exports.document import Block, Bullets, Chart, Code, Document, Heading, Link, Paragraph, Table, Tiles
from dashboard.exports.svg import draw
from dashboard.exports.text import pieces, printable
from decisions.cluster.errors import InputError


def to_html(document: Document) -> str:
    context = {
        "title": printable(document.title),
        "subtitle": printable(document.subtitle),
        "body": _all(map(_block, document.blocks)),
    }
    return render_to_string("reports/document.html", context)


def to_pdf(document: Document) -> bytes:
    try:
        import weasyprint
    except ImportError:
        raise InputError("PDF needs the pdf extra: pip install '.[pdf]' in the checkout. Or print the HTML.") from None
    except OSError:
        raise InputError(
            "PDF needs the Pango library (libpango-1.0-0 and libpangoft2-1.0-0 on Debian). Or print the HTML form."
        ) from None
    no_fetching = weasyprint.urls.URLFetcher(allowed_protocols=["data"])
    pdf: bytes = weasyprint.HTML(string=to_html(document), url_fetcher=no_fetching).write_pdf()
    return pdf


def _all(parts: Iterable[str], between: str = "\n") -> SafeString:
    return format_html_join(between, "{}", ([part] for part in parts))


def with_code(text: str) -> SafeString:
    return _all((format_html("<code>{}</code>", part) if is_code else part for part, is_code in pieces(text)), "")


def _block(block: Block) -> SafeString:
    match block:
        case Heading():
            return format_html("<h{0}>{1}</h{0}>", 2 + block.minor, with_code(block.text))
        case Paragraph():
            lead = format_html("<strong>{}</strong> ", block.lead) if block.lead else ""
            return format_html('<p class="{}">{}{}</p>', "lead" if lead else block.style, lead, with_code(block.text))
        case Bullets():
            items = format_html_join("\n", "<li>{}</li>", ([with_code(item)] for item in block.items))
            return format_html('<ul class="{}">{}</ul>', block.style, items)
        case Code():
            return format_html("<pre>{}</pre>", printable(block.text))
        case Link():
            return format_html('<p class="note"><a href="{}">{}</a></p>', block.url, block.text)
        case Tiles():
            tiles = format_html_join("", "<div><dt>{}</dt><dd><b>{}</b>{}</dd></div>", block.tiles)
            return format_html('<dl class="tiles">{}</dl>', tiles)
        case Chart():
            return format_html("<figure><figcaption>{}</figcaption>{}</figure>", with_code(block.title), draw(block))
        case Table():
            return _table(block)


def _table(table: Table) -> SafeString:
    longest = max(filter(None, table.bars), default=0)
    head = format_html_join("", '<th class="{1}">{0}</th>', table.columns)
    rows = []
    for place, row in enumerate(table.rows):
        cells = ((column.style, with_code(cell)) for column, cell in zip(table.columns, row, strict=True))
        width = f"{(table.bars[place] or 0) / longest:.1%}" if longest else ""
        bar = format_html('<td class="bar"><span style="width:{}"></span></td>', width) if width else ""
        rows.append(format_html("<tr>{}{}</tr>", format_html_join("", '<td class="{}">{}</td>', cells), bar))
    above_bars = SafeString('<td class="bar"></td>' if longest else "")
    return format_html(
        '<div class="table"><table><thead><tr>{}{}</tr></thead><tbody>{}</tbody></table></div>',
        head,
        above_bars,
        _all(rows),
    )
