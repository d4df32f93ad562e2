from django.urls import URLPattern, URLResolver, include, path

from dashboard.api.metrics import metrics

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("dashboard.access.urls")),
    path("", include("dashboard.views.urls")),
    path("alerts/", include("dashboard.alerts.urls")),
    path("reports/", include("dashboard.exports.urls")),
    path("metrics", metrics, name="metrics"),
    path("api/v1/", include("dashboard.api.urls")),
]
handler404 = "dashboard.views.base.not_found"
handler500 = "dashboard.views.base.server_error"
