from mining.cases.api import cases, cohorts

urlpatterns = [*cases.urlpatterns, *cohorts.urlpatterns]
