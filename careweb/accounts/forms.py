from functools import cache
from typing import Any
from zoneinfo import available_timezones

from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import get_totp_secret
from django import forms
from django.contrib.auth.password_validation import validate_password

from careweb.accounts.models import User
from careweb.accounts.roles import EXPLANATIONS, Role


@cache
def _timezones() -> list[tuple[str, str]]:
    places = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    return [(name, name.replace("_", " ")) for name in ["UTC", *places]]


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
    """Keeps its key when the page is reloaded, since the app may have scanned it already."""

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        forms.Form.__init__(self, *args, **kwargs)
        self.user, self.secret = user, get_totp_secret()


class HospitalForm(forms.Form):
    hospital_name = forms.CharField(max_length=100)
    timezone = forms.ChoiceField(
        label="Time zone",
        choices=_timezones,
        help_text="Pages show times in it, and uploaded times that have no offset are read in it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.is_bound and not self.initial:
            self.fields["timezone"].widget.attrs["data-local-timezone"] = True


class HospitalSettingsForm(HospitalForm):
    requires_two_factor = forms.BooleanField(
        label="Require two-factor sign-in",
        required=False,
        help_text="Nobody sees this hospital until they have set up an authenticator app, you included.",
    )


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
