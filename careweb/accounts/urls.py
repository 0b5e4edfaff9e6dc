from allauth.account import views as allauth
from allauth.mfa.base import views as codes
from allauth.mfa.totp import views as authenticator
from django.contrib.auth.decorators import login_not_required
from django.urls import path
from django.views.generic import TemplateView

from careweb.accounts.views import hospitals, joining, people, recovery_codes, signing_in

_no_password = TemplateView.as_view(template_name="accounts/no_password.html")
_forgotten_password = TemplateView.as_view(template_name="accounts/forgotten_password.html")

site_wide = [
    path("", hospitals.start, name="start"),
    path("hospitals/", hospitals.hospitals, name="hospitals"),
    # Only these of allauth's pages: the others sign people up or need a mail server.
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("password/", allauth.password_change, name="account_change_password"),
    path("confirm/", allauth.reauthenticate, name="account_reauthenticate"),
    path("confirm/code/", codes.reauthenticate, name="mfa_reauthenticate"),
    path("sign-in/code/", codes.authenticate, name="mfa_authenticate"),
    path("two-factor/", signing_in.two_factor, name="mfa_index"),
    path("two-factor/on/", recovery_codes.ActivateView.as_view(), name="mfa_activate_totp"),
    path("two-factor/off/", authenticator.deactivate_totp, name="mfa_deactivate_totp"),
    path("two-factor/recovery/", recovery_codes.show, name="mfa_view_recovery_codes"),
    path(
        "two-factor/recovery/new/",
        recovery_codes.RenewCodesView.as_view(),
        name="mfa_generate_recovery_codes",
    ),
    path("single-sign-on/", signing_in.single_sign_on, name="single_sign_on"),
    path("single-sign-on/answer/", signing_in.single_sign_on_answer, name="single_sign_on_answer"),
    path("session/", signing_in.session, name="session"),
    path("password/none/", _no_password, name="account_set_password"),
    path("password/forgotten/", login_not_required(_forgotten_password), name="account_reset_password"),
    path("password/new/<token>/", joining.password_reset, name="password_reset"),
    path("welcome/<token>/", joining.first_account, name="first_account"),
    path("join/<token>/", joining.invitation, name="invitation"),
]

in_hospital = [
    path("", people.people, name="people"),
    path("hospital/", hospitals.hospital_settings, name="hospital_settings"),
    path("<int:person>/", people.person, name="person"),
    path("<int:person>/remove/", people.remove, name="remove_person"),
    path("<int:person>/password-link/", people.password_link, name="password_link"),
    path("<int:person>/reset-two-factor/", people.reset_two_factor, name="reset_two_factor"),
    path("invitations/<int:invitation>/withdraw/", people.withdraw, name="withdraw_invitation"),
]
