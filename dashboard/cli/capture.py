"""`whyscale capture`: a cluster's evidence in a folder, for `explain`, `import` or a bug report."""

import argparse
import shlex
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from dashboard import environment
from dashboard.cli.cluster import add_cluster_arguments, cluster_settings
from dashboard.cli.evidence import configured_prices
from dashboard.cli.terminal import printable, write_lines
from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Frame
from decisions.sources.capture.write import check_unused, write_frame
from decisions.sources.files import read_frames
from decisions.sources.live import Connection, UnreadableClusterError, collect

_INTERVAL, _LONGEST_INTERVAL = 15, 3600


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--frames", type=int, metavar="N", help="how many times to read the cluster (default: 1)")
    parser.add_argument("--anonymize", action="store_true", help="replace names, for a public bug report")
    parser.add_argument("--from", dest="source", type=Path, metavar="DIR", help="an earlier capture to anonymize")
    add_cluster_arguments(parser, without=("group_label", "autoscaler_version"))


def run(arguments: argparse.Namespace) -> int:
    frames = _earlier(arguments) if arguments.source else _live(arguments)
    check_unused(arguments.folder)
    if arguments.anonymize:
        from decisions.sources.capture.anonymize import Anonymizer

        frames = map(Anonymizer().frame, frames)
    for frame in frames:
        path, cluster = write_frame(arguments.folder, frame), frame.cluster
        logs = [log for log in (frame.log, frame.karpenter_log) if log is not None]
        parts = (
            f"nodes {len(cluster.nodes):,}" if "Node" in cluster.listed else "no nodes read",
            f"pods {len(cluster.pods):,}" if "Pod" in cluster.listed else "no pods read",
            f"log records {sum(map(len, logs)):,}" if logs else "no log",
        )
        write_lines([f"{path}: {', '.join(parts)}"])
        sys.stdout.flush()
    advice = (
        "Look through it before you publish it."
        if arguments.anonymize
        else "The capture holds the cluster's real names."
    )
    write_lines([f"{advice} To read it: whyscale explain {shlex.quote(str(arguments.folder))}"])
    return 0


def _earlier(arguments: argparse.Namespace) -> Iterator[Frame]:
    if not arguments.anonymize:
        raise InputError("--from makes an anonymized copy of a capture, so it needs --anonymize.")
    if cluster_settings(arguments) or arguments.frames is not None:
        raise InputError("--from reads no cluster, so it takes no other option but --anonymize.")
    return map(_captured, read_frames([arguments.source]))


def _captured(frame: Frame) -> Frame:
    if not frame.timed or (frame.is_partial and frame.cluster.listed):
        raise InputError("--from takes a folder that `whyscale capture` wrote, with frames named by time.")
    return frame


def _live(arguments: argparse.Namespace) -> Iterator[Frame]:
    settings = cluster_settings(arguments)
    interval = settings.pop("interval", _INTERVAL)
    count = 1 if arguments.frames is None else arguments.frames
    if count < 1:
        raise InputError("--frames takes 1 or more.")
    if not 1 <= interval <= _LONGEST_INTERVAL:
        raise InputError(f"--interval takes from 1 to {_LONGEST_INTERVAL} seconds.")
    return _collected(Connection(**settings, aws_prices=environment.AWS_PRICES.switch()), count, interval)


def _collected(connection: Connection, count: int, interval: int) -> Iterator[Frame]:
    cursors, snapshot, due = None, None, 0.0
    told: set[str] = set()
    for _ in range(count):
        time.sleep(max(due - time.monotonic(), 0))
        now, due = datetime.now(UTC), time.monotonic() + interval
        try:
            collection = collect(connection, now, cursors, lambda: snapshot)  # noqa: B023 - called at once
        except UnreadableClusterError as error:
            if cursors is None:
                raise
            _warn(f"No frame at {now:%H:%M:%S} UTC. {error}")
            continue
        cursors, snapshot = collection.cursors, collection.snapshot or snapshot
        for gap in collection.frame.gaps:
            if gap.text not in told:
                told.add(gap.text)
                _warn(f"Gap: {gap.text}")
        yield collection.frame.priced(configured_prices)


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)
