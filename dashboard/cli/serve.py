"""`whyscale serve`: the dashboard and, with no broker, the collection behind it."""

import argparse
import os
import sys
from typing import NoReturn

from django.conf import settings

from dashboard.access.addresses import is_loopback
from dashboard.bootstrap import setup_django
from dashboard.cli.alerts import add_alert_argument, declare_alert_url, link_alerts_to, warn_of_alert_settings
from dashboard.cli.cluster import add_cluster_arguments, cluster_settings, current_source
from dashboard.cli.listening import LOOPBACK, add_port_argument, address_of, listen, web_servers
from dashboard.cli.store import open_store
from dashboard.cli.terminal import write_lines
from dashboard.processes.supervisor import Child, supervise
from decisions.cluster.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument("--host", default=LOOPBACK, help=f"the address to listen on (default: {LOOPBACK})")
    add_port_argument(parser)
    add_alert_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    setup_django()
    from decisions.models import Cluster
    from decisions.services.configuration import apply_configuration
    from decisions.services.database import sole_server

    if not (settings.LOGIN_REQUIRED or is_loopback(arguments.host)):
        raise InputError(
            f"With no login, Whyscale listens on loopback only. To use {arguments.host}, set WHYSCALE_LOGIN=true."
        )
    with listen(arguments.host, arguments.port) as listener, sole_server():
        with open_store():
            declare_alert_url(arguments.alert_url, keep_if_unset=bool(settings.BROKER_URL))
            # In a fleet, beat may be the only one that is given the file.
            if settings.CONFIG_FILE or not settings.BROKER_URL:
                apply_configuration()
            _watch_context(arguments)
            watched = list(Cluster.objects.filter(watched=True).values_list("name", flat=True))
            if not (settings.BROKER_URL or settings.LOGIN_REQUIRED or Cluster.objects.exists()):
                _show_the_demo(arguments.port)
            address = settings.BASE_URL or address_of(listener)
            link_alerts_to(listener)
            warn_of_alert_settings()
        write_lines([_describe(watched), f"The dashboard is at {address}"])
        sys.stdout.flush()
        supervise([*web_servers(listener), *([] if settings.BROKER_URL else [Child("scheduler")])])
    return 0


def _watch_context(arguments: argparse.Namespace) -> None:
    """Watches the context that is named or, when no cluster is declared, the current one."""
    from decisions.models import Cluster
    from decisions.services.clusters import ClusterSpec, declare_clusters, named_after_context

    given = cluster_settings(arguments)
    declared = Cluster.objects.filter(watched=True).exclude(origin=Cluster.Origin.SERVE)
    if "context" in given or "in_cluster" in given:
        if same := declared.filter(context=given.get("context", ""), kubeconfig=given.get("kubeconfig", "")).first():
            raise InputError(f"That cluster is already declared, as {same.name}. Run `whyscale serve` without it.")
    elif declared.exists():
        if given:
            raise InputError("Declared clusters have their own settings. To watch one more, name it with --context.")
    elif source := current_source(given):
        given |= source
    elif "kubeconfig" in given:
        raise InputError(f"{given['kubeconfig']} has no current context. Name one with --context.")
    else:
        given = {}
    specs = [named_after_context(ClusterSpec(name="", **given))] if given else []
    declare_clusters(specs, Cluster.Origin.SERVE)


def _describe(watched: list[str]) -> str:
    if not watched:
        return "No cluster is watched: there is no kube context. Add one with `whyscale cluster add`."
    clusters = ", ".join(watched) if len(watched) <= 5 else f"{len(watched)} clusters"
    return f"Celery workers collect {clusters}." if settings.BROKER_URL else f"Watching {clusters}."


def _show_the_demo(port: int) -> NoReturn:
    print("There is no kube context and no declared cluster, so here is the demo.", flush=True)
    # A new process, since the demo has a database of its own and Django has chosen this one.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard", "demo", "--port", str(port)])
