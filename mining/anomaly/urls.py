from django.urls import include, path

from mining.anomaly.forms import AnomalyForm
from mining.anomaly.kinds import ANOMALY
from mining.anomaly.views import overviews, paper, ranking
from mining.studies.views.studies import form_routes

_routes = [
    *form_routes(ANOMALY, AnomalyForm),
    path("<int:run>/", ranking.results, name="results"),
    path("<int:run>/export/", ranking.export, name="export"),
    path("<int:run>/threshold/", ranking.move_threshold, name="threshold"),
    path("<int:run>/cases/<slug:pseudonym>/", ranking.case, name="case"),
    path("<int:run>/reasons/", overviews.reasons, name="reasons"),
    path("<int:run>/methods/", overviews.methods, name="methods"),
    path("<int:run>/clusters/", paper.clusters, name="clusters"),
    path("<int:run>/outcomes/", overviews.outcomes_page, name="outcomes"),
]
urlpatterns = [path("studies/anomaly/", include((_routes, ANOMALY.name)))]
