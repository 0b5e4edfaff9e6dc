from django.urls import path

from mining.jobs import views

urlpatterns = [path("jobs/<int:job>/", views.progress, name="job")]
