from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("decisions", "0012_cost")]

    operations = [
        migrations.AddField(
            model_name=name,
            name="autoscaler",
            field=models.CharField(db_default="cluster-autoscaler", default="cluster-autoscaler", max_length=20),
        )
        for name in ("decision", "findingrecord")
    ]
