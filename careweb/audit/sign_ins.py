"""Records what happens to accounts in allauth's pages."""

from allauth.account.signals import password_changed
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.dispatch import receiver

from careweb.accounts.models import User
from careweb.audit import trail
from careweb.audit.models import Entry


@receiver(user_logged_in)
def record_sign_in(user: User, **details: object) -> None:
    trail.in_each_hospital(user, "Signed in", Entry.Kind.SIGN_IN)


@receiver(user_login_failed)
def record_failed_sign_in(credentials: dict[str, str], **details: object) -> None:
    if user := User.objects.filter(email=credentials.get("email", "").lower()).first():
        trail.in_each_hospital(user, "Wrong password at sign-in.", Entry.Kind.REFUSAL)


@receiver(password_changed)
def record_password_change(user: User, **details: object) -> None:
    trail.in_each_hospital(user, "Changed their password")
