from django.urls import include, path

from mining.indicators.views import drivers, editing, pages, patients

_routes = [
    path("", pages.indicator_list, name="list"),
    path("<int:indicator>/", pages.page, name="page"),
    path("<int:indicator>/settings/", editing.change, name="change"),
    path("<int:indicator>/delete/", editing.delete, name="delete"),
    path("<int:indicator>/changes/", editing.mark, name="mark"),
    path("<int:indicator>/patients/", patients.patient_list, name="patients"),
    path("<int:indicator>/patients.csv", patients.export, name="export"),
    path("<int:indicator>/review/", patients.send, name="send"),
    path("logs/<int:dataset>/", pages.of_log, name="of_log"),
    path("logs/<int:dataset>/new/", editing.new, name="new"),
    path("logs/<int:dataset>/suggested/", editing.accept, name="accept"),
    path("from-limit/", editing.from_limit, name="from_limit"),
    path("<int:indicator>/drivers/", drivers.page, name="drivers"),
    path("<int:indicator>/drivers/patients/", drivers.patient_list, name="driver_patients"),
]
urlpatterns = [path("indicators/", include((_routes, "indicator")))]
