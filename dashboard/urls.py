from django.urls import URLPattern, URLResolver, include, path

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("dashboard.access.urls")),
    path("api/v1/", include("dashboard.api.urls")),
]
