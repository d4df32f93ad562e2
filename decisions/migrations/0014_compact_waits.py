"""Copies the pods' waits, with their ids, into smaller rows. A wait's only verdict moves into its own row."""

from datetime import UTC, datetime
from typing import Any

from django.core.management.color import no_style
from django.db import migrations, models
from django.db.models.functions import Coalesce

from decisions.models.fields import MicrosField, UidField

FOREVER = datetime(9999, 1, 1, tzinfo=UTC)
OUTCOMES = [
    ("scheduled", "Got a node"),
    ("deleted", "Deleted"),
    ("changed", "The verdict changed"),
    ("unknown", "No longer pending"),
]
POSTGRESQL_MICROS = "CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS bigint)"
POSTGRESQL_UID = r"""CASE
    WHEN uid ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN decode(replace(uid, '-', ''), 'hex')
    WHEN octet_length(convert_to(uid, 'UTF8')) = 16 THEN convert_to(uid, 'UTF8') || decode('00', 'hex')
    ELSE convert_to(uid, 'UTF8') END"""
SQLITE_MICROS = (
    "(CAST((julianday(substr({0}, 1, 19)) - 2440587.5) * 86400 + 0.5 AS integer) * 1000000"
    " + CAST(substr({0}, 21) AS integer))"
)


def copy(apps: Any, editor: Any) -> None:
    connection = editor.connection
    if connection.vendor == "sqlite":
        connection.connection.create_function("packed", 1, lambda uid: UidField().get_db_prep_value(uid, connection))
        micros, uid = SQLITE_MICROS.format, "packed(uid)"
    else:
        micros, uid = POSTGRESQL_MICROS.format, POSTGRESQL_UID
    start, end, end_recorded_at = map(micros, ("wait.start", 'wait."end"', "wait.end_recorded_at"))
    given = micros("COALESCE(link.recorded_at, wait.start)")
    same = "cluster_id, namespace, name, outcome, node, workload"
    statements = [
        f"""INSERT INTO decisions_podwait (id, decision_id, {same}, uid, start, "end", end_recorded_at, recorded_at)
        SELECT wait.id, wait.decision_id, {same}, {uid}, {start}, {end}, {end_recorded_at},
            CASE WHEN NOT EXISTS (
                SELECT 1 FROM old_verdicts other WHERE other.podwait_id = wait.id AND other.decision_id != wait.decision_id
            ) THEN {given} END
        FROM old_waits wait
        LEFT JOIN old_verdicts link ON link.podwait_id = wait.id AND link.decision_id = wait.decision_id""",
        f"""INSERT INTO decisions_waitverdict (id, podwait_id, decision_id, recorded_at)
        SELECT link.id, link.podwait_id, link.decision_id, {given}
        FROM old_verdicts link JOIN old_waits wait ON wait.id = link.podwait_id
        WHERE wait.id IN (SELECT id FROM decisions_podwait WHERE recorded_at IS NULL)""",
        "DROP TABLE old_verdicts",
        "DROP TABLE old_waits",
        *connection.ops.sequence_reset_sql(
            no_style(), [apps.get_model("decisions", name) for name in ("PodWait", "WaitVerdict")]
        ),
    ]
    for statement in statements:
        editor.execute(statement, None)


def primary_key() -> Any:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("decisions", "0013_verdict_autoscaler")]

    operations = [
        migrations.RunSQL(
            [
                "ALTER TABLE decisions_podwait RENAME TO old_waits",
                "ALTER TABLE decisions_podwait_decisions RENAME TO old_verdicts",
            ],
            state_operations=[
                migrations.RemoveField("PodWait", "decisions"),
                migrations.DeleteModel("WaitVerdict"),
                migrations.DeleteModel("PodWait"),
            ],
        ),
        migrations.CreateModel(
            name="PodWait",
            # The numbers come first, so that PostgreSQL pads none of them.
            fields=[
                ("id", primary_key()),
                ("start", MicrosField()),
                ("end", MicrosField(null=True)),
                (
                    "until",
                    models.GeneratedField(
                        db_persist=True,
                        expression=Coalesce("end", models.Value(FOREVER, MicrosField())),
                        output_field=MicrosField(),
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey("decisions.cluster", models.CASCADE, related_name="pod_waits", db_index=False),
                ),
                ("decision", models.ForeignKey("decisions.decision", models.CASCADE, related_name="last_waits")),
                ("recorded_at", MicrosField(null=True)),
                ("end_recorded_at", MicrosField(null=True)),
                ("uid", UidField(max_length=400)),
                ("namespace", models.CharField(max_length=400)),
                ("name", models.CharField(max_length=400)),
                ("outcome", models.CharField(choices=OUTCOMES, default="", max_length=20)),
                ("node", models.CharField(default="", max_length=400)),
                ("workload", models.CharField(default="", max_length=400)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["cluster", "until", "start"], name="decisions_p_cluster_b2e2d8_idx"),
                    models.Index(fields=["cluster", "name"], name="decisions_p_cluster_619ddc_idx"),
                ]
            },
        ),
        migrations.CreateModel(
            name="WaitVerdict",
            fields=[
                ("id", primary_key()),
                (
                    "podwait",
                    models.ForeignKey("decisions.podwait", models.CASCADE, related_name="verdicts", db_index=False),
                ),
                ("decision", models.ForeignKey("decisions.decision", models.CASCADE, related_name="+")),
                ("recorded_at", MicrosField()),
            ],
            options={"unique_together": {("podwait", "decision")}},
        ),
        migrations.RunPython(copy),
    ]
