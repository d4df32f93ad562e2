"""Celery's wrappers. They never retry: work that fails or is lost stays due in the database.

Each closes its connection, or every idle thread of every worker would keep one of the server's.
"""

from celery import shared_task
from django.db import connection

from decisions.services.tick import Job, run_job, run_tick

_JOB_EXPIRY_SECONDS = 300


@shared_task(name="whyscale.tick")
def tick() -> None:
    run_tick(lambda job: work.apply_async((job.name, *job.arguments), queue=job.queue, expires=_JOB_EXPIRY_SECONDS))
    connection.close()


@shared_task(name="whyscale.work")
def work(name: str, *arguments: int | float | str) -> None:
    run_job(Job(name, arguments))
    connection.close()
