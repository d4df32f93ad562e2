"""`whyscale doctor`: checks all that Whyscale depends on, changes nothing, and prints each fix."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from dashboard.bootstrap import setup_django
from dashboard.cli.cluster import add_cluster_arguments, cluster_settings
from dashboard.cli.doctor.check import Check, Result
from dashboard.cli.doctor.cluster import check_cluster
from dashboard.cli.terminal import wrapped, write_lines

_CLUSTERS_AT_ONCE = 4


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser, without=("interval",))


def run(arguments: argparse.Namespace) -> int:
    setup_django()
    from dashboard.cli.doctor.services import check_services, cluster_from

    checks, clusters = check_services()
    if (given := cluster_settings(arguments)) or not clusters:
        clusters = [cluster_from(given)]
    _show("Whyscale", checks)
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        jobs = [pool.submit(check_cluster, cluster.connection, cluster.options) for cluster in clusters]
        for cluster, job in zip(clusters, jobs, strict=True):
            _show(f"Cluster {cluster.name}".strip(), job.result())
            checks += job.result()
    results = [check.result for check in checks]
    failures, warnings = results.count(Result.FAIL), results.count(Result.WARN)
    write_lines([f"Failures: {failures}. Warnings: {warnings}." if failures or warnings else "All checks passed."])
    return 1 if failures else 0


def _show(heading: str, checks: list[Check]) -> None:
    lines = [heading]
    for check in checks:
        label = f"  {check.result:<5} {check.subject:<14}"
        lines += wrapped(check.text, label)
        if check.command:
            lines.append(" " * len(label) + check.command)
    write_lines([*lines, ""])
    sys.stdout.flush()
