"""The Celery application of a fleet. The tick is beat's only entry."""

from celery import Celery, signals
from django.conf import settings

from dashboard.bootstrap import setup_django

setup_django()

from decisions.services.tick import TICK_SECONDS  # noqa: E402

app = Celery("whyscale", broker=settings.BROKER_URL, include=["decisions.tasks"])
app.conf.update(
    # Not on the queue of collections, whose threads may all be waiting for clusters that hang.
    beat_schedule={
        "tick": {"task": "whyscale.tick", "schedule": TICK_SECONDS, "options": {"expires": 60, "queue": "deliver"}}
    },
    # Due times are in the database, so beat needs no file of its own.
    beat_scheduler="celery.beat:Scheduler",
    task_default_queue="collect",
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"global_keyprefix": "whyscale:", "socket_timeout": 10, "socket_connect_timeout": 10},
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
)


@signals.setup_logging.connect
def _keep_our_logging(**_: object) -> None:
    """Any receiver of this signal stops Celery from replacing Django's handlers."""
