"""Researchers can delete studies and pathways but see no monitor, so they must not stop one unawares."""

from django.db.models import Q

from careweb.errors import Refusal
from mining.models.monitors import Monitor


def check_none_depends_on(uses: Q) -> None:
    if monitor := Monitor.objects.filter(uses, is_on=True, dataset__deletion=None).first():
        raise Refusal(
            f"The monitor “{monitor}” watches patients with this, and would stop. "
            "Ask an admin to change its settings or switch it off first."
        )
