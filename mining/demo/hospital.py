"""The demo hospital and its accounts."""

from django.db import transaction
from django.utils.crypto import salted_hmac

from careweb.accounts import members
from careweb.accounts.models import Hospital, Member, User
from careweb.accounts.roles import Role
from mining.demo import datasets, emergency, monitor

DOMAIN = "careweb.example"
EVERY_ROLE = f"demo@{DOMAIN}"


def password() -> str:
    """Return the demo's password. It comes from the site's secret, so every site has its own."""
    digits = salted_hmac("demo password", "", algorithm="sha256").hexdigest()
    return "-".join(digits[at : at + 5] for at in range(0, 20, 5))


@transaction.atomic
def ensure_hospital() -> Hospital:
    if hospital := Hospital.objects.filter(is_demo=True).first():
        return hospital
    user = members.create_user(email=EVERY_ROLE, name="Demo account", password=password())
    member = members.create_hospital(founder=user, name="Demo hospital", timezone="UTC", is_demo=True)
    for role in Role:
        # Hashing is slow on purpose, and the password is the same.
        colleague = User.objects.create(email=f"{role}@{DOMAIN}", name=f"Demo {role}", password=user.password)
        Member.objects.create(user=colleague, hospital=member.hospital, roles=[role])
    emergency.add_to(member)
    datasets.add_epilepsy(member)
    monitor.add_to(member, datasets.add_heart_failure(member))
    datasets.add_surgery(member)
    return member.hospital
