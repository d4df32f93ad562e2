"""`whyscale what-if`: what a change would do, before it is deployed. It needs no database."""

import argparse
from collections.abc import Iterator

from dashboard.cli.evidence import add_evidence_arguments, frames_from, options_from, progress_line
from dashboard.cli.explain_text import describe_stuck, section_lines
from dashboard.cli.terminal import wrapped, write_json, write_lines
from dashboard.cli.what_if_markdown import as_markdown
from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.diagnosis.replay import last_frame
from decisions.diagnosis.whatif import GROUP_EXAMPLE, LIMIT_EXAMPLE, Forecast, Outcome, parse_changes, what_if
from decisions.diagnosis.words import counted
from decisions.sources.files import read_file_text, read_manifests

_CHANGES = (
    ("--apply", "FILE", "add or replace the workloads and NodePools in a manifest; - reads standard input"),
    ("--replicas", "WORKLOAD=N", "such as shop/web=20"),
    ("--requests", "WORKLOAD=RESOURCE=AMOUNT,...", "such as shop/web=cpu=2,memory=4Gi"),
    ("--max", "GROUP=N", "change a group's maximum"),
    ("--min", "GROUP=N", "change a group's minimum"),
    ("--instance-type", "GROUP=TYPE", "replace the nodes of a group or NodePool, such as general=m6i.2xlarge"),
    ("--limit", "NODEPOOL=RESOURCE=AMOUNT,...", f"change a NodePool's limits, such as {LIMIT_EXAMPLE}"),
    ("--add-group", "NAME=KEY=VALUE,...", f"such as {GROUP_EXAMPLE}"),
    ("--lose-zone", "ZONE", "its nodes become unreachable, and none can be added there"),
)
_EXITS = {Outcome.NO_WORSE: 0, Outcome.WORSE: 1, Outcome.CANNOT_TELL: 3}


def configure(parser: argparse.ArgumentParser) -> None:
    add_evidence_arguments(parser, ("text", "json", "markdown"))
    changes = parser.add_argument_group("changes", "Each can be given several times, except the last two.")
    for flag, form, meaning in _CHANGES:
        changes.add_argument(flag, metavar=form, action="append", default=[], help=meaning)
    changes.add_argument("--to-version", metavar="V", help="move to another Cluster Autoscaler version")
    changes.add_argument("--utilization-threshold", metavar="SHARE", help="scale down nodes under this, such as 0.7")
    parser.add_argument("-n", "--namespace", help="for manifests and workload names that give none")
    checks = parser.add_mutually_exclusive_group()
    checks.add_argument("--check", action="store_true", help="exit with 1 if anything would stay stuck")
    checks.add_argument(
        "--check-change",
        action="store_true",
        help="exit with 1 if the change makes anything worse, and 3 if that cannot be told",
    )


def run(arguments: argparse.Namespace) -> int:
    if "-" in arguments.apply and "-" in arguments.paths:
        raise InputError("standard input can hold the manifest or the cluster, not both")
    options = options_from(arguments)
    changes = parse_changes(
        manifests=sum(map(_manifests, arguments.apply), Manifests()),
        replicas=arguments.replicas,
        requests=arguments.requests,
        maxima=arguments.max,
        groups=arguments.add_group,
        lost_zones=arguments.lose_zone,
        version=arguments.to_version,
        limits=arguments.limit,
        minima=arguments.min,
        instance_types=arguments.instance_type,
        threshold=arguments.utilization_threshold,
        namespace=arguments.namespace,
    )
    with progress_line() as progress:
        frame, memory = last_frame(frames_from(arguments, progress), options)
        forecast = what_if(frame, memory, options, changes)
    if arguments.format == "json":
        write_json(forecast)
    else:
        write_lines(as_markdown(forecast) if arguments.format == "markdown" else _describe(forecast))
    if arguments.check_change:
        return _EXITS[forecast.outcome]
    return 1 if arguments.check and forecast.stuck else 0


def _manifests(path: str) -> Manifests:
    text = read_file_text(path)
    try:
        return read_manifests(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _describe(forecast: Forecast) -> Iterator[str]:
    yield from wrapped(forecast.summary)
    yield from _bullets("Warnings", forecast.warnings)
    if forecast.groups:
        yield from ("", "GROUPS THAT WOULD GROW")
        for group in forecast.groups:
            detail = group.bought or ("" if group.max is None else f"maximum {group.max}")
            growth = f"{group.display_name}: {group.before} -> {group.after}, {counted(group.added, 'node')} more"
            yield from wrapped(f"{growth} ({detail})" if detail else growth, "  ")
    if forecast.cost and forecast.cost.groups:
        yield from ("", "NODES AND COST", *wrapped(forecast.cost.summary, "  "))
        for one in forecast.cost.groups:
            replaced = f", {one.replaced:,} replaced by cheaper ones" if one.replaced else ""
            yield from wrapped(f"{one.display_name}: {one.without_change} -> {one.with_change}{replaced}", "  ")
    elif forecast.cost:
        yield from wrapped(forecast.cost.summary)
    yield from section_lines("Would stay stuck", describe_stuck(forecast.stuck_by_change))
    yield from section_lines("Would stay stuck, as before the change", describe_stuck(forecast.stuck_before))
    yield from _bullets("Assumptions", forecast.notes)
    yield from _bullets("Ignored", forecast.ignored)


def _bullets(title: str, sentences: tuple[str, ...]) -> Iterator[str]:
    return section_lines(title, (line for sentence in sentences for line in wrapped(sentence, "  - ")))
