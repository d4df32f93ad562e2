"""Does the work of beat and the workers on one machine, with no broker."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import Error

from dashboard.bootstrap import setup_django
from dashboard.processes.supervisor import end_with_parent


def main() -> None:
    end_with_parent()
    setup_django()
    from decisions.alerts.sender import release_channels
    from decisions.services.lease import expire_leases
    from decisions.services.tick import QUEUES, TICK_SECONDS, run_job, run_tick

    with suppress(Error):
        expire_leases()
        release_channels()
    pools = {queue: ThreadPoolExecutor(threads, queue) for queue, threads in QUEUES.items()}
    while True:
        run_tick(lambda job: pools[job.queue].submit(run_job, job))
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    main()
