from typing import Any, cast

from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import get_totp_secret
from django import forms
from django.contrib.auth.password_validation import validate_password

from careweb.accounts import timezones
from careweb.accounts.models import User
from careweb.accounts.roles import EXPLANATIONS, Role
from careweb.untouched import keep_untouched_text


def _timezone_choices(stored: str | None) -> list[tuple[str, Any]]:
    """Return the time zones, with the stored one even if the zone database no longer lists it."""
    places: list[tuple[str, str]] = []
    others: list[tuple[str, str]] = []
    for name in sorted({*timezones.names(), stored or "UTC"} - {"UTC"}):
        is_place = "/" in name and not name.startswith("Etc/")
        (places if is_place else others).append((name, name.replace("_", " ")))
    return [("UTC", "UTC"), ("Places", places), ("Other names", others)]


class PasswordForm(forms.Form):
    password = forms.CharField(
        strip=False,
        validators=[validate_password],
        help_text="At least 10 characters, and not a common password.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    repeated = forms.CharField(
        label="Password again", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def clean(self) -> dict[str, Any]:
        repeated = self.cleaned_data.pop("repeated", None)
        if repeated and self.cleaned_data.get("password", repeated) != repeated:
            self.add_error("repeated", "The two passwords differ.")
        return self.cleaned_data


class NewAccountForm(PasswordForm):
    name = forms.CharField(
        label="Your name", max_length=100, widget=forms.TextInput({"autocomplete": "name"})
    )
    field_order = ["name"]


class ActivationForm(ActivateTOTPForm):
    """The form that turns two-factor sign-in on.

    It keeps its key when the page is reloaded, since the app may have scanned it already.
    """

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        forms.Form.__init__(self, *args, **kwargs)
        self.user, self.secret = user, get_totp_secret()


class HospitalForm(forms.Form):
    hospital_name = forms.CharField(max_length=100)
    timezone = forms.ChoiceField(
        label="Time zone",
        help_text="Pages show times in it, and uploaded times that have no offset are read in it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        cast(forms.ChoiceField, self.fields["timezone"]).choices = _timezone_choices(
            self.initial.get("timezone")
        )
        if not self.is_bound and not self.initial:
            self.fields["timezone"].widget.attrs["data-local-timezone"] = True


class HospitalSettingsForm(HospitalForm):
    requires_two_factor = forms.BooleanField(
        label="Require two-factor sign-in",
        required=False,
        help_text="Nobody sees this hospital until they have set up an authenticator app, you included.",
    )

    def clean(self) -> None:
        keep_untouched_text(self)


class FirstAccountForm(NewAccountForm, HospitalForm):
    email = forms.EmailField(max_length=254, help_text="You sign in with it. Careweb sends no mail.")
    field_order = ["name", "email", "password", "repeated"]

    def clean_email(self) -> str:
        email = self.cleaned_data["email"].lower()
        if User.objects.filter(email=email).exists():
            raise forms.ValidationError("An account with this address exists already.")
        return email


class RolesForm(forms.Form):
    roles = forms.MultipleChoiceField(
        choices=[(role.value, f"{role.label}: {EXPLANATIONS[role]}") for role in Role],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one role."},
    )


class InvitationForm(RolesForm):
    email = forms.EmailField(
        max_length=254, help_text="They will sign in with it. You pass the link on yourself."
    )
    field_order = ["email"]
