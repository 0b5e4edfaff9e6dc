"""Records what happens to accounts in allauth's pages."""

from allauth.account.signals import password_changed
from allauth.mfa import signals as two_factor
from allauth.mfa.models import Authenticator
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


@receiver(two_factor.authentication_failed)
def record_wrong_code(user: User, **details: object) -> None:
    trail.in_each_hospital(user, "Wrong two-factor code.", Entry.Kind.REFUSAL)


TWO_FACTOR_EVENTS = {
    (two_factor.authenticator_added, Authenticator.Type.TOTP): "Turned two-factor sign-in on",
    (two_factor.authenticator_removed, Authenticator.Type.TOTP): "Turned two-factor sign-in off",
    (two_factor.authenticator_reset, Authenticator.Type.RECOVERY_CODES): "Made new recovery codes",
    (two_factor.authenticator_used, Authenticator.Type.RECOVERY_CODES): "Used a recovery code",
}


@receiver([signal for signal, _ in TWO_FACTOR_EVENTS])
def record_two_factor(signal: object, user: User, authenticator: Authenticator, **details: object) -> None:
    if what := TWO_FACTOR_EVENTS.get((signal, authenticator.type)):
        trail.in_each_hospital(user, what)
