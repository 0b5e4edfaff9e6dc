"""The anomaly study's pages, which its kind names."""

from django.urls import path

from mining.anomaly.views import overviews, paper, ranking

STUDY_ROUTES = [
    path("<int:run>/", ranking.results, name="results"),
    path("<int:run>/export/", ranking.export, name="export"),
    path("<int:run>/threshold/", ranking.move_threshold, name="threshold"),
    path("<int:run>/cases/<slug:pseudonym>/", ranking.case, name="case"),
    path("<int:run>/reasons/", overviews.reasons, name="reasons"),
    path("<int:run>/methods/", overviews.methods, name="methods"),
    path("<int:run>/clusters/", paper.clusters, name="clusters"),
    path("<int:run>/outcomes/", overviews.outcomes_page, name="outcomes"),
]
