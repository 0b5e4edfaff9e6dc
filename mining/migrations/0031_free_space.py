"""Gives back to the disk what the last migration freed. Unlike VACUUM FULL, CLUSTER works in a transaction."""

from django.db import migrations

TABLES = ("mining_column", "mining_vocabulary", "mining_version", "mining_casescore", "mining_casefit")


class Migration(migrations.Migration):
    dependencies = [("mining", "0030_share_traces")]
    operations = [
        migrations.RunSQL(
            [
                "SET CONSTRAINTS ALL IMMEDIATE",
                *(f"CLUSTER {it} USING {it}_pkey; ALTER TABLE {it} SET WITHOUT CLUSTER" for it in TABLES),
                f"ANALYZE mining_trace, {', '.join(TABLES)}",
                "SET CONSTRAINTS ALL DEFERRED",
            ],
            migrations.RunSQL.noop,
        )
    ]
