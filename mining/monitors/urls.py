from django.urls import include, path

from mining.monitors.views import board, patients, setup

_routes = [
    path("", setup.monitor_list, name="list"),
    path("new/<int:dataset>/", setup.new, name="new"),
    path("<int:monitor>/", board.board, name="board"),
    path("<int:monitor>/find/", board.find, name="find"),
    path("<int:monitor>/alerts/", board.alert_list, name="alerts"),
    path("<int:monitor>/setup/", setup.setup_page, name="setup"),
    path("<int:monitor>/settings/", setup.change, name="change"),
    path("<int:monitor>/switch/", setup.switch, name="switch"),
    path("<int:monitor>/join/", setup.join, name="join"),
    path("<int:monitor>/delete/", setup.delete, name="delete"),
    path("<int:monitor>/review/", patients.next_to_review, name="next"),
    path("<int:monitor>/verdicts/<int:verdict>/undo/", patients.undo, name="undo"),
    path("<int:monitor>/patients/<slug:pseudonym>/", patients.patient, name="patient"),
    path("<int:monitor>/patients/<slug:pseudonym>/review/", patients.review, name="review"),
    path("<int:monitor>/patients/<slug:pseudonym>/acknowledge/", patients.acknowledge, name="acknowledge"),
    path("<int:monitor>/patients/<slug:pseudonym>/close/", patients.close, name="close"),
]
urlpatterns = [path("monitors/", include((_routes, "monitor")))]
