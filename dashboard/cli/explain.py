"""`whyscale explain`: from files, a paste or a cluster to an answer, with no database."""

import argparse
import gc

from dashboard.cli.evidence import add_evidence_arguments, frames_from, options_from, progress_line
from dashboard.cli.terminal import write_json, write_lines
from decisions.diagnosis.replay import replay


def configure(parser: argparse.ArgumentParser) -> None:
    add_evidence_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    # At the default threshold the garbage collector scans a large cluster's objects many times and frees nothing.
    gc.set_threshold(1_000_000)
    with progress_line() as progress:
        analysis = replay(frames_from(arguments, progress), options)
    if arguments.format == "json":
        write_json(analysis)
    else:
        from dashboard.cli.explain_text import describe

        write_lines(describe(analysis))
    return 0
