import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("decisions", "0006_cluster_node_groups"),
    ]

    operations = [
        migrations.AddField(
            model_name="autoscalerstate",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="blockertotal",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="decision",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="findingrecord",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="nodestay",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="podwait",
            name="end_recorded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scaledownevent",
            name="recorded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scaledownevent",
            name="revised_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scaledownevent",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="scaleupevent",
            name="recorded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scaleupevent",
            name="revised_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scaleupevent",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="zonesize",
            name="revisions",
            field=models.BinaryField(default=b""),
        ),
        # Django made this table for the many-to-many field, so it exists already.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="WaitVerdict",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "decision",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="decisions.decision"
                            ),
                        ),
                        (
                            "podwait",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="verdicts",
                                to="decisions.podwait",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "decisions_podwait_decisions",
                        "unique_together": {("podwait", "decision")},
                    },
                ),
                migrations.AlterField(
                    model_name="podwait",
                    name="decisions",
                    field=models.ManyToManyField(
                        related_name="waits", through="decisions.WaitVerdict", to="decisions.decision"
                    ),
                ),
            ]
        ),
        migrations.AddField(model_name="waitverdict", name="recorded_at", field=models.DateTimeField(null=True)),
    ]
