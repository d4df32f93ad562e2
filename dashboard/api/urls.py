from django.urls import URLPattern, URLResolver, path

from dashboard.api import root

app_name = "api"
urlpatterns: list[URLPattern | URLResolver] = [
    path("", root.Root.as_view(), name="root"),
    path("schema/", root.SchemaView.as_view(), name="schema"),
    path("docs/", root.DocsView.as_view(), name="docs"),
    # Add endpoints above this line.
    path("<path:rest>", root.wrong_path),
]
