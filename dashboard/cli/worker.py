"""`whyscale worker`: one Celery worker for each queue, so that a full queue delays no other."""

import argparse

from dashboard.bootstrap import setup_django
from dashboard.cli.store import require_broker
from dashboard.processes.supervisor import Child, supervise


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments. For more capacity, run more workers."""


def run(arguments: argparse.Namespace) -> int:
    require_broker("worker")
    setup_django()
    from decisions.services.tick import QUEUES

    print(f"Working on: {', '.join(QUEUES)}.", flush=True)
    supervise([Child("worker", [queue]) for queue in QUEUES])
    return 0
