"""Writes this version's stored database, which every later version must open. Run it once for each release.

Usage: python -m tests.upgrade.write_database
"""

import gzip
import os
import sys
import tempfile
import tomllib
from datetime import timedelta
from pathlib import Path
from unittest import mock

from tests import factories as make

SECRET_KEY = "the-key-of-the-stored-databases-" + "0" * 32
CONFIGURATION = """
clusters:
  - {name: prod, context: prod-admin, aws_region: us-west-2}
alerts:
  channels: [{name: ops, kind: slack, url: "https://receiver.invalid/hook"}]
  rules: [{name: shop, when: workload-stuck, after: 1m, namespaces: [shop]}]
prices:
  hourly: {m5.xlarge: 0.2}
  spot: {m5.xlarge: 0.08}
time_to_schedule:
  target: 99% within 5 minutes
metrics:
  namespaces: [shop]
risks:
  accept: [{risk: zone-loss, subject: batch/*, reason: Batch work can wait.}]
reports:
  - {name: weekly, channel: ops}
"""
IMPORTED = (
    *("many-causes", "no-capacity", "spread-overshoot", "scale-down-blocked", "hpa-outgrows-groups"),
    *("karpenter-limit-reached", "karpenter-consolidation-blocked"),
)


def record_short_jobs():
    """Enough of them to share decisions."""
    from benchmarks.job_churn import JobChurn
    from decisions.diagnosis.analyse import analyse
    from decisions.diagnosis.memory.memory import Memory
    from decisions.models import Cluster
    from decisions.services.record import record

    cluster = Cluster.objects.create(name="jobs", interval=15, watched=False)
    source, memory = JobChurn(groups=3, jobs_per_collection=4), Memory()
    for _ in range(30):
        source.now += timedelta(seconds=15)
        source.advance()
        frame = source.frame()
        analysis, memory = analyse(frame, memory, cluster.options)
        with mock.patch("django.utils.timezone.now", return_value=source.now):
            record(cluster, analysis, frame)
    assert cluster.decisions.filter(name="*").exists()


def populate():
    from django.contrib.sessions.backends.db import SessionStore

    from dashboard.cli.demo import RECORDINGS
    from decisions.alerts.evaluate import evaluate_records
    from decisions.models import Cluster, RiskRecord
    from decisions.services import access, alerts, tick
    from decisions.services.acceptances import accept_risk
    from decisions.services.configuration import apply_configuration
    from decisions.services.import_frames import import_frames
    from decisions.services.record import record
    from decisions.sources.files import read_frames

    apply_configuration()
    for name in IMPORTED:
        import_frames(name, read_frames([RECORDINGS / name]))
    risk = RiskRecord.objects.earliest("pk")
    accept_risk(risk.cluster, risk.code, risk.subject, "The maximum is only a guard.", "admin")
    record_short_jobs()
    prod = Cluster.objects.get(name="prod")
    for step in range(31):
        now = make.at(30 * step)
        changing = {"workloads": [make.workload(pods=2)], "daemonsets": [make.daemonset(cpu=1100 if step else 100)]}
        with mock.patch("django.utils.timezone.now", return_value=now):
            record(prod, make.full_analysis(now, **changing))
            evaluate_records(prod, now)
    alerts.add_silence("2h", reason="A planned change.", namespace="batch")
    access.set_password(access.new_user("admin", is_admin=True), "only for the stored database")
    access.create_token("reader", is_admin=False)
    access.may_attempt_login("admin", "127.0.0.1")
    SessionStore().create()
    # The jobs are claimed and never run.
    list(tick.tick())


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("WHYSCALE_")]:
            del os.environ[name]
        Path(folder, "whyscale.yaml").write_text(CONFIGURATION)
        os.environ.update(
            WHYSCALE_DATA_DIR=folder, WHYSCALE_CONFIG=f"{folder}/whyscale.yaml", WHYSCALE_SECRET_KEY=SECRET_KEY
        )
        from django.apps import apps
        from django.db import connection

        from dashboard.cli.store import open_store

        with open_store():
            populate()
            models = apps.get_app_config("decisions").get_models(include_auto_created=True)
            if empty := [model.__name__ for model in models if not model.objects.exists()]:
                sys.exit(f"Add rows to populate() for: {', '.join(empty)}")
            dump = "\n".join(connection.connection.iterdump())
    version = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]
    target = Path(__file__).with_name(f"{version}.sql.gz")
    target.write_bytes(gzip.compress(dump.encode(), mtime=0))
    print(f"Wrote {target} ({target.stat().st_size / 1000:.0f} kB).")


if __name__ == "__main__":
    main()
