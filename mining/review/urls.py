from django.urls import include, path

from mining.review.views import answers, assigned, learning, overview, recording_errors, rules, screen

_routes = [
    path("<int:run>/review/", overview.overview, name="overview"),
    path("<int:run>/review/next/", screen.next_case, name="next"),
    path("<int:run>/review/done/", screen.done, name="done"),
    path("<int:run>/review/send/", overview.send, name="send"),
    path("<int:run>/review/learning/", learning.switch, name="learning"),
    path("<int:run>/review/assign/", overview.assign_next, name="assign_next"),
    path("<int:run>/review/cases/<slug:pseudonym>/", screen.case, name="case"),
    path("<int:run>/review/cases/<slug:pseudonym>/assign/", screen.assign, name="assign"),
    path("<int:run>/review/verdicts/<int:verdict>/undo/", screen.undo, name="undo"),
    path("<int:run>/review/reasons/<int:reason>/accept/", screen.accept, name="accept"),
    path("<int:run>/review/accepted/<int:acceptance>/revoke/", overview.revoke, name="revoke"),
    path("<int:run>/recording-errors/<slug:key>/", recording_errors.cases, name="recording_errors"),
    # These outlive any run.
    path("notes/<int:case>/", answers.note, name="note"),
    path("assigned/", assigned.next_case, name="assigned"),
    path("assigned/<int:dataset>/cases/<slug:pseudonym>/", assigned.case, name="assigned_case"),
    path("assigned/<int:dataset>/verdicts/<int:verdict>/undo/", assigned.undo, name="assigned_undo"),
]
_rules = [
    path("<int:dataset>/rules/", rules.rule_list, name="list"),
    path("<int:dataset>/rules/new/", rules.new, name="new"),
    path("rules/<int:rule>/", rules.change, name="change"),
    path("rules/<int:rule>/delete/", rules.delete, name="delete"),
]
urlpatterns = [
    path("studies/anomaly/", include((_routes, "review"))),
    path("data/logs/", include((_rules, "rule"))),
]
