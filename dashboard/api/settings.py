"""DRF's and drf-spectacular's settings for the API."""

API_SETTINGS = {
    "DEFAULT_RENDERER_CLASSES": ["dashboard.api.rendering.StructRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "dashboard.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Whyscale",
    "VERSION": "1",
    "DESCRIPTION": "What Cluster Autoscaler or Karpenter decided, why, and what to change. Unknown is `null`, never 0. "
    "Times are in UTC, CPU in millicores and memory in bytes. Fields and codes may be added, but those here stay.",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    # The default hook names each inline enum after its field, and `outcome` or `kind` means several things.
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None, "defaultModelsExpandDepth": 0},
}
