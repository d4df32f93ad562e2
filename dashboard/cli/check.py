"""`whyscale check`: what would get pods stuck, before it happens. It needs no database."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby

from dashboard import environment
from dashboard.cli.evidence import add_evidence_arguments, frames_from, options_from, progress_line
from dashboard.cli.explain_text import fix_lines, gap_lines, item_lines, section_lines
from dashboard.cli.table import table
from dashboard.cli.terminal import rest_line, wrapped, write_json, write_lines
from decisions.cluster.errors import InputError
from decisions.cluster.garbage import collect_rarely
from decisions.diagnosis.replay import last_frame
from decisions.diagnosis.risks import Acceptance, Headroom, Risk, RiskReport, RisksSection, find_risks
from decisions.diagnosis.words import counted, listed
from decisions.sources.files.manifests import read_section

_IN_FULL = 3
"""Root causes for each code."""
_LISTED = 12


def configure(parser: argparse.ArgumentParser) -> None:
    add_evidence_arguments(parser)
    parser.add_argument("--cluster", metavar="NAME", help="also use the configuration's acceptances for this cluster")


def run(arguments: argparse.Namespace) -> int:
    options, accepted = options_from(arguments), _configured(arguments.cluster)
    collect_rarely()
    with progress_line() as progress:
        frame, memory = last_frame(frames_from(arguments, progress), options)
        report = find_risks(frame, memory, options, accepted)
    if arguments.format == "json":
        write_json(report)
    else:
        write_lines(describe(report))
    return 1 if report.open_risks else 0


def _configured(cluster: str | None) -> list[Acceptance]:
    try:
        section = read_section(path, "risks", RisksSection) if (path := environment.CONFIG.text()) else None
    except InputError as error:
        raise InputError(f"WHYSCALE_CONFIG: {error}") from None
    return section.acceptances(cluster) if section else []


def describe(report: RiskReport) -> Iterator[str]:
    yield from wrapped(report.summary)
    for _, risks in groupby(report.open_risks, lambda risk: risk.risk):
        roots = [list(alike) for _, alike in groupby(risks, lambda risk: risk.root_cause)]
        for alike in roots[:_IN_FULL]:
            yield from _in_full(alike)
        if rest := roots[_IN_FULL:]:
            yield ""
            yield from _bullets([_in_brief(alike) for alike in rest])
    accepted = [
        f"{one.risk} of {one.subject}, by {one.accepted.source}: {one.accepted.reason}"
        for one in report.risks
        if one.accepted
    ]
    yield from section_lines("Accepted", _bullets(accepted))
    yield from section_lines("Headroom", _headroom(report))
    zonal = [f"{one.subject}: {', '.join(f'{n} in {zone}' for zone, n in one.pods.items())}" for one in report.zonal]
    yield from section_lines("Pods that a volume keeps in their zone", _bullets(zonal))
    yield from section_lines("Not checked", (line for gap in report.gap_details for line in gap_lines(gap)))
    yield from section_lines("Notes", _bullets(report.notes))


def _in_full(alike: Sequence[Risk]) -> Iterator[str]:
    """In a short list, risks whose cause lies in the workload each get their own fix."""
    is_shared = bool(alike[0].root) or len(alike) > _IN_FULL
    for risk in alike[:1] if is_shared else alike:
        yield from ("", f"{risk.kind} {risk.subject}: {risk.risk.label} [{risk.risk}, {risk.certainty}]")
        yield from wrapped(risk.summary, "  ")
        yield from item_lines("Cause", f"{risk.cause.label_for(risk.autoscaler)} [{risk.cause}]")
        for fix in risk.fixes:
            yield from fix_lines(fix, alone=False)
    if is_shared and alike[1:]:
        names = listed([one.subject for one in alike[1:]], _LISTED)
        yield from item_lines("Same cause", f"{names}. --format json has the fixes of each.")


def _in_brief(alike: Sequence[Risk]) -> str:
    first, pods = alike[0], counted(sum(one.pods for one in alike), "pod")
    where = f" in {first.root}" if first.root else ""
    return f"{first.risk}, from {first.cause}{where}: {pods} of {listed([one.subject for one in alike])}"


def _headroom(report: RiskReport) -> Iterator[str]:
    header = ["GROUP", "NODES", "MAXIMUM", "MORE NODES", "MORE CPUS", "MORE GIB", "HPAS WOULD ADD"]
    rows = [header, *map(_row, report.headroom)]
    if report.headroom:
        yield from table([row if report.all_at_maximum else row[:-1] for row in rows])
    if report.all_at_maximum:
        yield from wrapped(report.all_at_maximum.summary)


def _row(one: Headroom) -> list[str]:
    def shown(amount: int | None, unit: int = 1) -> str:
        absent = "no limit" if one.kind == "NodePool" else "unknown"
        return absent if amount is None else f"{amount // unit:,}"

    sizes = (shown(one.max), shown(one.more_nodes), shown(one.more_cpu, 1000), shown(one.more_memory, 2**30))
    return [
        one.display_name,
        f"{one.nodes:,}",
        *sizes,
        "unknown" if one.needed_nodes is None else f"{one.needed_nodes:,}",
    ]


def _bullets(sentences: Sequence[str]) -> Iterator[str]:
    for sentence in sentences[:_LISTED]:
        yield from wrapped(sentence, "- ")
    yield from rest_line(len(sentences) - _LISTED)
