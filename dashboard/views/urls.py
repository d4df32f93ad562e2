"""The pages' paths. `decisions.links` builds the same ones from a record."""

from django.urls import path, register_converter
from django.urls.converters import IntConverter

from dashboard.views import capacity, groups, overview, paste, risks, verdicts, what_if
from dashboard.views.plotly_script import plotly_script


class _Id(IntConverter):
    regex = "[0-9]{1,18}"  # What a database's key can hold.


register_converter(_Id, "record")
_CLUSTER = "clusters/<name>/"

urlpatterns = [
    path("", overview.fleet, name="fleet"),
    path("search/", overview.search, name="search"),
    path("paste/", paste.paste, name="paste"),
    path("scripts/plotly.js", plotly_script, name="plotly"),
    path(_CLUSTER, overview.cluster_overview, name="cluster"),
    path(f"{_CLUSTER}decisions/", verdicts.decisions, name="decisions"),
    path(f"{_CLUSTER}decisions/<record:pk>/", verdicts.decision, name="decision"),
    path(f"{_CLUSTER}findings/", verdicts.findings, name="findings"),
    path(f"{_CLUSTER}findings/<record:pk>/", verdicts.finding, name="finding"),
    path(f"{_CLUSTER}risks/", risks.risks, name="risks"),
    path(f"{_CLUSTER}groups/", groups.groups, name="groups"),
    path(f"{_CLUSTER}groups/<record:pk>/", groups.group, name="group"),
    path(f"{_CLUSTER}scale-ups/", groups.scale_ups, name="scale-ups"),
    path(f"{_CLUSTER}scale-ups/<record:pk>/", groups.scale_up, name="scale-up"),
    path(f"{_CLUSTER}scale-downs/", groups.scale_downs, name="scale-downs"),
    path(f"{_CLUSTER}scale-downs/<record:pk>/", groups.scale_down, name="scale-down"),
    path(f"{_CLUSTER}zones/", capacity.zones, name="zones"),
    path(f"{_CLUSTER}nodes/", capacity.nodes, name="nodes"),
    path(f"{_CLUSTER}what-if/", what_if.what_if, name="what-if"),
]
