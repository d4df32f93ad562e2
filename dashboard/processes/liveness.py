"""Has a Celery worker or beat touch a file for as long as it can work, for `whyscale probe` to read.

A broker that is down stops neither from touching it, since a restart would not help.
"""

import threading
import time
from pathlib import Path
from typing import Any

from celery import Celery, beat, bootsteps

_EVERY_SECONDS = 2


def mark_worker(app: Celery, file: Path) -> None:
    """The file is touched while the consumer's loop turns and a thread of the pool comes free."""

    class Mark(bootsteps.StartStopStep):
        def __init__(self, consumer: Any, **options: Any) -> None:
            super().__init__(consumer, **options)
            self.timer: Any = None
            self.turned = threading.Event()
            threading.Thread(target=self.keep_marking, args=[consumer.pool], daemon=True).start()

        def start(self, consumer: Any) -> None:
            self.timer = consumer.timer.call_repeatedly(_EVERY_SECONDS / 2, self.turned.set)

        def stop(self, consumer: Any) -> None:
            if self.timer:
                self.timer.cancel()
            self.timer = None

        def keep_marking(self, pool: Any) -> None:
            while True:
                time.sleep(_EVERY_SECONDS)
                # With no timer, the consumer is waiting for the broker.
                if self.turned.is_set() or self.timer is None:
                    self.turned.clear()
                    try:
                        pool.executor.submit(file.touch).exception()
                    except RuntimeError:  # The pool has shut down.
                        return

    Mark.requires = ("celery.worker.consumer.tasks:Tasks",)
    app.steps["consumer"].add(Mark)


def mark_beat(app: Celery, file: Path) -> None:
    """The file is touched after each attempt to send the tick."""

    class Scheduler(beat.Scheduler):
        # Beat's own producer would wait for the broker without end. The application's gives up, until the next tick.
        producer = None  # type: ignore[assignment]

        def apply_entry(self, entry: Any, producer: Any = None) -> None:
            super().apply_entry(entry, producer)
            file.touch()

    app.conf.beat_scheduler = Scheduler
