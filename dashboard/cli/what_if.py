"""`whyscale what-if`: what a change would do, before it is deployed. It needs no database."""

import argparse
from collections.abc import Iterator

from dashboard.cli.evidence import add_evidence_arguments, frames_from, options_from, progress_line
from dashboard.cli.explain_text import describe_stuck
from dashboard.cli.terminal import wrapped, write_json, write_lines
from decisions.cluster.errors import InputError
from decisions.cluster.state import ClusterObject
from decisions.diagnosis.replay import last_frame
from decisions.diagnosis.whatif import GROUP_EXAMPLE, Forecast, parse_changes, what_if
from decisions.diagnosis.words import counted
from decisions.sources.files import read_file_text, read_manifests

_CHANGES = (
    ("--apply", "FILE", "add or replace the workloads in a manifest; - reads standard input"),
    ("--replicas", "WORKLOAD=N", "such as shop/web=20"),
    ("--requests", "WORKLOAD=RESOURCE=AMOUNT,...", "such as shop/web=cpu=2,memory=4Gi"),
    ("--max", "GROUP=N", "change a group's maximum"),
    ("--add-group", "NAME=KEY=VALUE,...", f"such as {GROUP_EXAMPLE}"),
    ("--lose-zone", "ZONE", "its nodes become unreachable, and none can be added there"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_evidence_arguments(parser)
    changes = parser.add_argument_group("changes", "Each can be given several times, except --to-version.")
    for flag, form, meaning in _CHANGES:
        changes.add_argument(flag, metavar=form, action="append", default=[], help=meaning)
    changes.add_argument("--to-version", metavar="V", help="move to another autoscaler version")
    parser.add_argument("--check", action="store_true", help="exit with 1 if anything would stay stuck")


def run(arguments: argparse.Namespace) -> int:
    if "-" in arguments.apply and "-" in arguments.paths:
        raise InputError("standard input can hold the manifest or the cluster, not both")
    options = options_from(arguments)
    changes = parse_changes(
        manifests=[item for path in arguments.apply for item in _manifests(path)],
        replicas=arguments.replicas,
        requests=arguments.requests,
        maxima=arguments.max,
        groups=arguments.add_group,
        lost_zones=arguments.lose_zone,
        version=arguments.to_version,
    )
    with progress_line() as progress:
        frame, memory = last_frame(frames_from(arguments, progress), options)
        forecast = what_if(frame, memory, options, changes)
    if arguments.format == "json":
        write_json(forecast)
    else:
        write_lines(_describe(forecast))
    return 1 if arguments.check and forecast.stuck else 0


def _manifests(path: str) -> list[ClusterObject]:
    text = read_file_text(path)
    try:
        found = read_manifests(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not found:
        raise InputError(f"{path}: it holds nothing that needs a node, such as a Deployment, Job or Pod")
    return found


def _describe(forecast: Forecast) -> Iterator[str]:
    yield from wrapped(forecast.summary)
    if forecast.groups:
        yield from ("", "GROUPS THAT WOULD GROW")
        for group in forecast.groups:
            most = "" if group.max is None else f" (maximum {group.max})"
            yield f"  {group.display_name}: {group.before} -> {group.after}, {counted(group.added, 'node')} more{most}"
    if forecast.stuck:
        yield from ("", "WOULD STAY STUCK", *describe_stuck(forecast.stuck))
    if forecast.notes:
        yield from ("", "ASSUMPTIONS")
        yield from (line for note in forecast.notes for line in wrapped(note, "  - "))
