from django.urls import path, re_path

from dashboard.exports import views
from dashboard.exports.formats import MEDIA_TYPES

app_name = "reports"
urlpatterns = [
    path("", views.index, name="index"),
    re_path(rf"^(?P<kind>incident|period)\.(?P<extension>{'|'.join(MEDIA_TYPES)})$", views.download, name="download"),
]
