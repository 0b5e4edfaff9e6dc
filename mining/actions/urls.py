from django.urls import include, path

from mining.actions import views

_routes = [
    path("", views.action_list, name="list"),
    path("new/<int:log>/", views.new, name="new"),
    path("<int:action>/", views.page, name="page"),
    path("<int:action>/change/", views.change, name="change"),
]
urlpatterns = [path("actions/", include((_routes, "action")))]
