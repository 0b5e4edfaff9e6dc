"""The pages of hospital pathways and of maps. The kinds of study name their own lists."""

from django.urls import include, path

from mining.pathways.views import conformance, editor, library, maps, scoring, timing

PATHWAY_ROUTES = [path("<int:run>/", maps.page, name="results")]
CONFORMANCE_ROUTES = [
    path("<int:run>/", conformance.results, name="results"),
    path("<int:run>/patients/", conformance.patients, name="patients"),
    path("<int:run>/limits/<int:place>/", conformance.limit, name="limit"),
    path("<int:run>/export/", conformance.export, name="export"),
    path("<int:run>/adopt/<int:place>/", conformance.adopt, name="adopt"),
]
_library = [
    path("", library.pathway_list, name="list"),
    path("new/", library.new, name="new"),
    path("<int:pathway>/", library.page, name="page"),
    path("<int:pathway>/delete/", library.delete, name="delete"),
    path("<int:pathway>/versions/<int:number>/export/<slug:extension>/", library.export, name="export"),
    path("<int:pathway>/versions/<int:number>/simulate/", library.simulated_log, name="simulate"),
    path("<int:pathway>/names/", library.match_names, name="names"),
    path("<int:pathway>/draft/", editor.editor, name="editor"),
    path("<int:pathway>/draft/undo/", editor.undo, name="undo"),
    path("<int:pathway>/draft/discard/", editor.discard, name="discard"),
    path("<int:pathway>/draft/publish/", editor.publish, name="publish"),
]
urlpatterns = [
    path("studies/maps/", include(maps)),
    path("studies/maps/", include(timing)),
    path("studies/maps/", include(scoring)),
    path("pathways/", include((_library, "library"))),
]
