from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("mining", "0001_initial")]
    operations = [
        # Throwaway arrays: neither worth the write-ahead log, nor the time to compress them.
        migrations.RunSQL(
            [
                "ALTER TABLE mining_step SET UNLOGGED, ALTER inputs SET STORAGE EXTERNAL",
                "ALTER TABLE mining_block SET UNLOGGED, ALTER result SET STORAGE EXTERNAL",
            ],
            migrations.RunSQL.noop,
        )
    ]
