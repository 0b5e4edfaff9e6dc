from django.urls import include, path

from mining.labels.views import accuracy, labels, rounds, sweeps

_routes = [
    path("data/logs/<int:dataset>/labels/", labels.overview, name="labels"),
    path("data/logs/<int:dataset>/cases/<slug:pseudonym>/label/", labels.annotate, name="annotate"),
    path("data/rounds/new/<int:run>/", rounds.new_round, name="new_round"),
    path("data/rounds/<int:round>/", rounds.round_page, name="round"),
    path("data/rounds/<int:round>/delete/", rounds.delete_round, name="delete_round"),
    path("data/rounds/<int:round>/label/", rounds.label, name="label"),
    path("data/rounds/<int:round>/label/<int:number>/", rounds.blind_case, name="blind_case"),
    path("data/rounds/<int:round>/cases/<slug:pseudonym>/", rounds.disputed_case, name="disputed"),
    path("data/rounds/<int:round>/cases/<slug:pseudonym>/adjudicate/", rounds.adjudicate, name="adjudicate"),
    path("studies/anomaly/<int:run>/accuracy/", accuracy.accuracy, name="accuracy"),
    path("studies/anomaly/<int:run>/accuracy/threshold/", accuracy.apply_threshold, name="apply_threshold"),
    path("studies/anomaly/<int:run>/accuracy/cases/<slug:cell>/", accuracy.cell, name="cell"),
    path("studies/anomaly/<int:run>/sweeps/", sweeps.sweeps, name="sweeps"),
]
urlpatterns = [path("", include((_routes, "labels")))]
