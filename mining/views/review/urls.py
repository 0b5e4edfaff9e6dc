from django.urls import path

from mining.views.review import overview, screen

app_name = "review"
urlpatterns = [
    path("review/", overview.overview, name="overview"),
    path("review/next/", screen.next_case, name="next"),
    path("review/done/", screen.done, name="done"),
    path("review/assign/", overview.assign_next, name="assign_next"),
    path("review/cases/<slug:pseudonym>/", screen.case, name="case"),
    path("review/cases/<slug:pseudonym>/assign/", screen.assign, name="assign"),
    path("review/verdicts/<int:verdict>/undo/", screen.undo, name="undo"),
    path("review/reasons/<int:reason>/accept/", screen.accept, name="accept"),
    path("review/accepted/<int:acceptance>/revoke/", overview.revoke, name="revoke"),
    path("outcomes/", overview.outcomes_page, name="outcomes"),
]
