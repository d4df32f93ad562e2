"""Fires and then resolves a number of alerts in the database that the environment names, and sends nothing."""

import sys
from datetime import timedelta

from dashboard.cli.store import open_store
from tests import factories


def main(count):
    from django.db import transaction
    from django.utils import timezone

    from decisions.alerts.evaluate import evaluate_records
    from decisions.services.configuration import apply_configuration
    from decisions.services.record import record

    apply_configuration()
    cluster, start = factories.cluster(watched=False), timezone.now() - timedelta(hours=1)
    stuck = [factories.workload(f"app-{number}", since=start) for number in range(count)]
    for minute, workloads in ((0, stuck), (10, stuck), (11, []), (15, [])):
        with transaction.atomic():
            record(cluster, factories.analysis(start + timedelta(minutes=minute), workloads=workloads))
            evaluate_records(cluster, start + timedelta(minutes=minute))


if __name__ == "__main__":
    with open_store():
        main(int(sys.argv[1]))
