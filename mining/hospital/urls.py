from django.urls import path

from mining.hospital.views import home, tokens

urlpatterns = [
    path("", home.home, name="home"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:token>/revoke/", tokens.revoke, name="revoke_token"),
]
