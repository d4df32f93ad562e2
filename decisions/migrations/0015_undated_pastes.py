from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("decisions", "0014_compact_waits")]

    operations = [
        migrations.AddField(
            model_name="cluster", name="is_undated", field=models.BooleanField(db_default=False, default=False)
        )
    ]
