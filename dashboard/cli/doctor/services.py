"""Checks the configuration file, the database and the broker. It creates and migrates nothing."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from msgspec.structs import asdict

from dashboard.cli.doctor.check import Check, Result
from decisions.alerts.warnings import NO_LINKS
from decisions.cluster.errors import InputError
from decisions.models import Cluster
from decisions.services.clusters import check_spec
from decisions.services.configuration import load_configuration
from decisions.services.database import database_errors
from decisions.sources.bounded import within
from decisions.sources.live import current_context

_BROKER_SECONDS = 5


def check_services() -> tuple[list[Check], list[Cluster]]:
    """Also gives the declared clusters. The file's are as it stands now, whether or not it was applied."""
    configuration, in_file = _configuration()
    database, stored = _database()
    if settings.CONFIG_FILE:
        stored = [cluster for cluster in stored if cluster.origin != Cluster.Origin.FILE]
    clusters = {cluster.name: cluster for cluster in (*stored, *in_file)}
    return [*configuration, database, _broker(), *_links()], list(clusters.values())


def cluster_from(given: dict[str, Any]) -> Cluster:
    """Not saved."""
    try:
        name = given.get("context") or ("" if given.get("in_cluster") else current_context(given.get("kubeconfig")))
    except InputError:
        name = None  # The access check will say why.
    return Cluster(name=name or "", **given)


def _configuration() -> tuple[list[Check], list[Cluster]]:
    if not settings.CONFIG_FILE:
        return [], []
    try:
        specs = load_configuration().clusters
        for spec in specs:
            check_spec(spec)
    except InputError as error:
        return [Check(Result.FAIL, "configuration", str(error))], []
    check = Check(Result.OK, "configuration", f"Clusters declared in {settings.CONFIG_FILE}: {len(specs)}.")
    return [check], [Cluster(**asdict(spec)) for spec in specs]


def _database() -> tuple[Check, list[Cluster]]:
    name = str(connection.settings_dict["NAME"])
    if connection.vendor == "sqlite" and (check := _sqlite_file(Path(name))):
        return check, []
    try:
        with database_errors():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                text = f"{name} is not up to date, so the clusters in it were not checked. Run `whyscale migrate`."
                return Check(Result.WARN, "database", text), []
            watched = list(Cluster.objects.filter(watched=True).exclude(origin=Cluster.Origin.SERVE))
    except InputError as error:
        fix = "Restore a backup." if connection.vendor == "sqlite" else "Check WHYSCALE_DATABASE_URL and the server."
        return Check(Result.FAIL, "database", f"{str(error).rstrip('.')}. {fix}"), []
    return Check(Result.OK, "database", f"{connection.display_name} {name} is up to date."), watched


def _sqlite_file(path: Path) -> Check | None:
    """None when there is a file to open. Opening one that is missing would create it."""
    if connection.is_in_memory_db():  # type: ignore[attr-defined]
        return None
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        return Check(Result.FAIL, "database", f"{nearest} is not writable. Set WHYSCALE_DATA_DIR to a folder that is.")
    return (
        None if nearest == path else Check(Result.OK, "database", f"SQLite {path} will be created at the first start.")
    )


def _links() -> list[Check]:
    """With no login and no broker, `serve` listens on loopback, and links lead there."""
    if settings.BASE_URL or not (settings.LOGIN_REQUIRED or settings.BROKER_URL):
        return []
    exception = "" if settings.BROKER_URL else " You need not if `whyscale serve` listens on loopback."
    return [Check(Result.WARN, "base URL", NO_LINKS + exception)]


def _broker() -> Check:
    if not settings.BROKER_URL:
        return Check(Result.OK, "broker", "None is set, so `whyscale serve` collects by itself.")
    from dashboard.celery import app

    def connect() -> None:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)

    try:
        within(_BROKER_SECONDS, connect)
    except Exception as error:  # Kombu, Redis and the socket each have their own.
        why = str(error).rstrip(".") or "no answer in time"
        return Check(Result.FAIL, "broker", f"Redis cannot be used: {why}. Check WHYSCALE_BROKER_URL and the server.")
    return Check(Result.OK, "broker", "Redis answers.")
