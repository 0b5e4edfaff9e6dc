from django.urls import path

from mining.web import views

urlpatterns = [path("data/timeline.csv", views.timeline_data, name="timeline_data")]
