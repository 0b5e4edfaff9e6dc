from django.urls import path

from mining.forms.anomaly import AnomalyForm
from mining.services.anomaly.kinds import ANOMALY
from mining.views.anomaly import overviews, paper, ranking
from mining.views.review import urls as review
from mining.views.studies import form_routes

app_name = ANOMALY.name
urlpatterns = [
    *form_routes(ANOMALY, AnomalyForm),
    *review.without_run,
    path("<int:run>/", ranking.results, name="results"),
    path("<int:run>/export/", ranking.export, name="export"),
    path("<int:run>/threshold/", ranking.move_threshold, name="threshold"),
    path("<int:run>/cases/<slug:pseudonym>/", ranking.case, name="case"),
    path("<int:run>/reasons/", overviews.reasons, name="reasons"),
    path("<int:run>/methods/", overviews.methods, name="methods"),
    path("<int:run>/clusters/", paper.clusters, name="clusters"),
    path("<int:run>/sweeps/", paper.sweeps, name="sweeps"),
]
