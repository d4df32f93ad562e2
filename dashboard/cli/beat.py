"""`whyscale beat`: applies the configuration file, then sends a tick each second. Running two is harmless."""

import argparse

from dashboard.cli.alerts import declare_alert_url, warn_of_alert_settings
from dashboard.cli.probe import add_probe_argument, start_marks
from dashboard.cli.store import open_store, require_broker


def configure(parser: argparse.ArgumentParser) -> None:
    add_probe_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    require_broker("beat")
    with open_store():
        from django.db import connections

        from dashboard.celery import app
        from dashboard.processes.liveness import mark_beat
        from decisions.services.configuration import apply_configuration

        declare_alert_url()
        apply_configuration()
        warn_of_alert_settings()
        connections.close_all()
    if arguments.probe_dir:
        mark_beat(app, *start_marks(arguments.probe_dir, ["beat"]))
    print("Scheduling.", flush=True)
    app.start(["--quiet", "beat"])
    return 0
