"""`whyscale explain`: from files, a paste or a cluster to an answer, with no database."""

import argparse
import gc

from dashboard.cli.evidence import add_evidence_arguments, frames_from, options_from, progress_line
from dashboard.cli.terminal import write_json, write_lines
from decisions.cluster.garbage import collect_rarely
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.replay import replay
from decisions.diagnosis.selection import Selection, narrow


def configure(parser: argparse.ArgumentParser) -> None:
    add_evidence_arguments(parser)
    parser.add_argument("-n", "--namespace", default="", help="show only this namespace; rights in it are enough")
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--pod", default="", metavar="NAME", help="show only this pod")
    one.add_argument("--workload", default="", metavar="[KIND/]NAME", help="show only this workload")


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    selection = Selection(arguments.namespace, arguments.pod, arguments.workload)
    latest: list[Frame] = []

    def remember(frame: Frame) -> Frame:
        # Only a frame that is done with leaves garbage.
        if latest and gc.get_count()[0] > 1_000_000:
            gc.collect()
        latest[:] = [frame]
        return frame

    collect_rarely()
    with progress_line() as progress:
        analysis = replay(map(remember, frames_from(arguments, progress, selection.namespace)), options)
    if selection != Selection():
        analysis = narrow(analysis, latest[0].cluster, selection)
    if arguments.format == "json":
        write_json(analysis)
    else:
        from dashboard.cli.explain_text import describe

        write_lines(describe(analysis, str(selection)))
    return 0
