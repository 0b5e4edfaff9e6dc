from django.urls import path

from mining.erasure import views

urlpatterns = [
    path("erase/", views.choose, name="erase"),
    path("erase/patients/<slug:pseudonym>/", views.patient, name="erase_patient"),
    path("erase/patients/<slug:pseudonym>/readmit/", views.readmit, name="readmit_patient"),
    path("erase/requests/<int:erasure>/", views.follow, name="erasure"),
    path("erase/hospital/", views.hospital, name="erase_hospital"),
]
