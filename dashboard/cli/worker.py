"""`whyscale worker`: one Celery worker for each queue, so that a full queue delays no other."""

import argparse
from itertools import zip_longest

from dashboard.bootstrap import setup_django
from dashboard.cli.probe import add_probe_argument, start_marks
from dashboard.cli.store import require_broker
from dashboard.processes.supervisor import Child, supervise


def configure(parser: argparse.ArgumentParser) -> None:
    add_probe_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    require_broker("worker")
    setup_django()
    from decisions.services.tick import QUEUES

    marks = start_marks(arguments.probe_dir, list(QUEUES)) if arguments.probe_dir else []
    print(f"Working on: {', '.join(QUEUES)}.", flush=True)
    supervise([Child("worker", [str(queue), str(mark)]) for queue, mark in zip_longest(QUEUES, marks, fillvalue="")])
    return 0
