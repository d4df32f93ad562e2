"""The paths of the records. They follow those of the pages."""

from django.urls import path

from dashboard.api import capacity, clusters, groups, risks, scaling, scheduling, search, verdicts

_CLUSTER = "clusters/<str:cluster>/"

urlpatterns = [
    path("clusters/", clusters.ClusterList.as_view(), name="clusters"),
    path(_CLUSTER, clusters.OneCluster.as_view()),
    path(f"{_CLUSTER}autoscaler/", clusters.AutoscalerList.as_view()),
    path(f"{_CLUSTER}changes/", clusters.ChangeList.as_view()),
    path(f"{_CLUSTER}gaps/", clusters.GapList.as_view()),
    path(f"{_CLUSTER}coverage/", clusters.ClusterCoverage.as_view()),
    path(f"{_CLUSTER}time-to-schedule/", scheduling.ClusterTimeToSchedule.as_view()),
    path("search/", search.Search.as_view()),
    path(f"{_CLUSTER}decisions/", verdicts.DecisionList.as_view()),
    path(f"{_CLUSTER}decisions/<int:id>/", verdicts.OneDecision.as_view()),
    path(f"{_CLUSTER}decisions/<int:id>/pods/", verdicts.DecisionPods.as_view()),
    path(f"{_CLUSTER}pods/", verdicts.PodList.as_view()),
    path(f"{_CLUSTER}findings/", verdicts.FindingList.as_view()),
    path(f"{_CLUSTER}findings/<int:id>/", verdicts.OneFinding.as_view()),
    path(f"{_CLUSTER}risks/", risks.Risks.as_view()),
    path(f"{_CLUSTER}risk-history/", risks.RiskHistory.as_view()),
    path(f"{_CLUSTER}acceptances/", risks.AcceptanceList.as_view()),
    path(f"{_CLUSTER}acceptances/<int:id>/", risks.OneAcceptance.as_view()),
    path("causes/", search.CauseList.as_view()),
    path(f"{_CLUSTER}groups/", groups.GroupList.as_view()),
    path(f"{_CLUSTER}groups/<int:id>/", groups.OneGroup.as_view()),
    path(f"{_CLUSTER}groups/<int:id>/timeline/", groups.OneGroupTimeline.as_view()),
    path(f"{_CLUSTER}group-timelines/", groups.AllGroupTimelines.as_view()),
    path(f"{_CLUSTER}scale-ups/", scaling.ScaleUpList.as_view()),
    path(f"{_CLUSTER}scale-ups/<int:id>/", scaling.OneScaleUp.as_view()),
    path(f"{_CLUSTER}scale-downs/", scaling.ScaleDownList.as_view()),
    path(f"{_CLUSTER}scale-downs/<int:id>/", scaling.OneScaleDown.as_view()),
    path(f"{_CLUSTER}nodes/", capacity.NodeList.as_view()),
    path(f"{_CLUSTER}blockers/", capacity.BlockerList.as_view()),
    path(f"{_CLUSTER}cost/", capacity.ClusterCost.as_view()),
    path(f"{_CLUSTER}zones/", capacity.ZoneList.as_view()),
    path(f"{_CLUSTER}zone-timelines/", groups.AllZoneTimelines.as_view()),
    path(f"{_CLUSTER}spreads/", capacity.SpreadList.as_view()),
]
