from mining.labels.api import labels, rounds, thresholds

urlpatterns = [*labels.urlpatterns, *rounds.urlpatterns, *thresholds.urlpatterns]
