from django.urls import path

from mining.pack import views

urlpatterns = [path("pack/", views.page, name="pack")]
