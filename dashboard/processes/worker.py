"""A Celery worker for one queue."""

import sys
from pathlib import Path

from dashboard.processes.liveness import mark_worker
from dashboard.processes.supervisor import end_with_parent


def main(queue: str, mark: str) -> None:
    end_with_parent()
    from dashboard.celery import app
    from decisions.services.tick import QUEUES

    if mark:
        mark_worker(app, Path(mark))
    # Threads, because a collection mostly waits, and they share the decoded snapshots.
    pool = ["--pool=threads", f"--concurrency={QUEUES[queue]}"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={queue}@%h", *pool, *alone])


if __name__ == "__main__":
    main(*sys.argv[1:])
