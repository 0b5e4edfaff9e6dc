"""The settings of DRF and the API's schema. The site's settings import this, so it imports no Django."""

from careweb import __version__

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["mining.web.api.guards.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["mining.web.api.guards.TokenThrottle"],
    "DEFAULT_PARSER_CLASSES": ["mining.web.api.guards.StorableJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "mining.web.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Careweb",
    "VERSION": __version__,
    "DESCRIPTION": (
        "The pages’ work, for programs. Send `Authorization: Bearer TOKEN`, with a token from the site's "
        "menu. A token acts in one hospital and one role, and sees what that role sees."
    ),
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Swagger UI would otherwise send the document's URL to its makers' validator.
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "docExpansion": "none", "deepLinking": True},
}
