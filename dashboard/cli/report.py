"""`whyscale report --cluster NAME --since T --until T --output FILE`."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.cli.store import open_store
from dashboard.cli.terminal import wrapped, write_lines
from decisions.cluster.errors import InputError
from decisions.queries.times import When, parse_when

if TYPE_CHECKING:
    from decisions.reports.prices import PriceTable

FORMATS = ("html", "pdf", "md", "json", "csv")
_OTHER_EXTENSIONS = {"htm": "html", "markdown": "md"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="NAME", help="default: the whole fleet")
    parser.add_argument("--since", metavar="T", help="a time such as 2026-11-02T08:00Z, or an age such as 24h or 7d")
    parser.add_argument("--until", metavar="T", help="default: now")
    parser.add_argument(
        "--output", "-o", metavar="FILE", help="its extension picks the format (default: standard output)"
    )
    parser.add_argument("--format", choices=FORMATS, help="in place of the extension (default for standard output: md)")
    incident = parser.add_argument_group(
        "an incident report, in place of a period report"
    ).add_mutually_exclusive_group()
    incident.add_argument("--incident", action="store_true", help="of everything in the time range")
    incident.add_argument(
        "--workload", metavar="NAMESPACE/NAME", help="of a workload: its latest, unless --since is given"
    )
    incident.add_argument(
        "--scale-up", metavar="ID", type=int, help="of a scale-up, by the number in its page's address"
    )


def run(arguments: argparse.Namespace) -> int:
    path = None if arguments.output in (None, "-") else Path(arguments.output)
    extension = arguments.format or _format_of(path)
    if path is None and extension == "pdf" and sys.stdout.isatty():
        raise InputError("a PDF needs --output FILE.")
    since, until = _when("--since", arguments.since), _when("--until", arguments.until)
    with open_store():
        from django.conf import settings

        from dashboard.exports.formats import export
        from decisions.reports.request import ReportRequest, build_report

        request = ReportRequest(
            cluster=arguments.cluster,
            since=since,
            until=until,
            workload=arguments.workload,
            scale_up=arguments.scale_up,
        )
        built = build_report("incident" if arguments.incident or request.subjects else "period", request, _prices())
        chunks = export(built, extension, settings.BASE_URL)
        if path is None:
            sys.stdout.buffer.writelines(chunks)
            return 0
        _write(path, chunks)
    write_lines(line for text in (*built.report.summary, f"Wrote {path}.") for line in wrapped(text))
    return 0


def _prices() -> "PriceTable":
    """The file's prices if one is named, even before a server has stored them."""
    from decisions.reports.prices import PriceTable
    from decisions.services.configuration import load_configuration

    prices = load_configuration().prices
    prices.check()
    return PriceTable.of(prices) if prices.hourly or prices.spot else PriceTable.stored()


def _format_of(path: Path | None) -> str:
    extension = path.suffix[1:].lower() if path else "md"
    extension = _OTHER_EXTENSIONS.get(extension, extension)
    if extension not in FORMATS:
        raise InputError(f"end the output's name in .{', .'.join(FORMATS[:-1])} or .{FORMATS[-1]}, or give --format.")
    return extension


def _when(flag: str, text: str | None) -> When | None:
    try:
        return None if text is None else parse_when(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """An earlier file of that name is replaced only by a whole new one."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        target = path.resolve()
        draft = target.with_name(f".whyscale-{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                file.writelines(chunks)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
