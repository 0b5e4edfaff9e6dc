from django.urls import path

from mining.views.review import answers, assigned, overview, screen

app_name = "review"
urlpatterns = [
    path("review/", overview.overview, name="overview"),
    path("review/next/", screen.next_case, name="next"),
    path("review/done/", screen.done, name="done"),
    path("review/send/", overview.send, name="send"),
    path("review/assign/", overview.assign_next, name="assign_next"),
    path("review/cases/<slug:pseudonym>/", screen.case, name="case"),
    path("review/cases/<slug:pseudonym>/assign/", screen.assign, name="assign"),
    path("review/verdicts/<int:verdict>/undo/", screen.undo, name="undo"),
    path("review/reasons/<int:reason>/accept/", screen.accept, name="accept"),
    path("review/accepted/<int:acceptance>/revoke/", overview.revoke, name="revoke"),
    path("outcomes/", overview.outcomes_page, name="outcomes"),
]

# These outlive any run.
without_run = [
    path("notes/<int:case>/", answers.note, name="note"),
    path("assigned/", assigned.next_case, name="assigned"),
    path("assigned/<int:dataset>/cases/<slug:pseudonym>/", assigned.case, name="assigned_case"),
    path("assigned/<int:dataset>/verdicts/<int:verdict>/undo/", assigned.undo, name="assigned_undo"),
]
