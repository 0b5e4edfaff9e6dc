from django.db import migrations


def revoke_tokens_without_role(apps, schema_editor):
    """They would work again as soon as their member got the role back."""
    tokens = apps.get_model("mining", "Token").objects
    for role in ("physician", "researcher", "admin"):
        tokens.filter(role=role).exclude(member__roles__contains=[role]).delete()


class Migration(migrations.Migration):
    dependencies = [("mining", "0005_missed_limits")]
    operations = [migrations.RunPython(revoke_tokens_without_role, migrations.RunPython.noop)]
