from mining.monitors.api import monitors

urlpatterns = monitors.urlpatterns
