from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("queues", "0002_api_tokens")]

    operations = [
        migrations.AlterField(
            model_name="action",
            name="leased_until",
            field=models.DateTimeField(blank=True, db_index=True, null=True),
        ),
    ]
