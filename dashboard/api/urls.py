from django.urls import URLPattern, URLResolver, include, path

from dashboard.api import explain, reports, root, what_if

app_name = "api"
urlpatterns: list[URLPattern | URLResolver] = [
    path("", root.Root.as_view(), name="root"),
    path("", include("dashboard.api.record_urls")),
    path("explain/", explain.Explain.as_view()),
    path("clusters/<str:cluster>/what-if/", what_if.WhatIf.as_view()),
    path("reports/incident/", reports.Incident.as_view()),
    path("reports/period/", reports.Period.as_view()),
    path("schema/", root.SchemaView.as_view(), name="schema"),
    path("docs/", root.DocsView.as_view(), name="docs"),
    path("", include("dashboard.alerts.api")),
    # This matches any path, so it comes last.
    path("<path:rest>", root.wrong_path),
]
