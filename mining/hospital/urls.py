from django.urls import path

from mining.hospital.views import home, questions, tokens

urlpatterns = [
    path("", home.home, name="home"),
    path("unusual-care/", questions.unusual_care, name="unusual_care"),
    path("patterns/", questions.patterns, name="pattern_studies"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:token>/revoke/", tokens.revoke, name="revoke_token"),
]
