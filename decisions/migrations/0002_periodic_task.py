from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("decisions", "0001_initial")]

    operations = [migrations.RenameModel(old_name="Chore", new_name="PeriodicTask")]
