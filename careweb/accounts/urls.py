from allauth.account import views as allauth
from django.urls import path

from careweb.accounts.views import hospitals, joining, people

site_wide = [
    path("", hospitals.start, name="start"),
    path("hospitals/", hospitals.hospitals, name="hospitals"),
    # Only these of allauth's pages: the others sign people up or need a mail server.
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("password/", allauth.password_change, name="account_change_password"),
    path("password/forgotten/", joining.forgotten_password, name="account_reset_password"),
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
    path("invitations/<int:invitation>/withdraw/", people.withdraw, name="withdraw_invitation"),
]
