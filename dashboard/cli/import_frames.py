"""`whyscale import DIR --cluster NAME`."""

import argparse

from dashboard.cli.evidence import options_from, progress_line
from dashboard.cli.store import open_store
from decisions.diagnosis.words import counted
from decisions.sources.files import read_frames


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a folder that `whyscale capture` wrote")
    parser.add_argument("--cluster", required=True, metavar="NAME", help="a new name, or an imported cluster to extend")
    parser.add_argument("--autoscaler-version", metavar="V", help="such as 1.30.2, when the evidence does not show it")
    parser.add_argument("--group-label", metavar="KEY", help="the node label whose value names a node's group")
    parser.set_defaults(context=None)


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    with open_store(), progress_line() as progress:
        from decisions.services.import_frames import import_frames

        cluster, stored, skipped = import_frames(arguments.cluster, read_frames([arguments.folder], progress), options)
    print(f"Stored {counted(stored, 'frame')} as {cluster.name}, up to {cluster.observed_at:%Y-%m-%d %H:%M:%S} UTC.")
    if skipped:
        print(f"Skipped {counted(skipped, 'frame')} not newer than its history. Use another name for older frames.")
    else:
        print("Open it with `whyscale serve`.")
    return 0
