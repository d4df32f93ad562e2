"""Time to schedule, against the target."""

from datetime import datetime

from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.history import InHistory, Range
from decisions.queries.scheduling import TimeToSchedule, time_to_schedule


class TimeToScheduleAnswer(Struct):
    since: datetime
    until: datetime
    observed: bool
    time_to_schedule: TimeToSchedule


class ClusterTimeToSchedule(InHistory):
    """How many pods got a node in time, and whether that meets the target."""

    topic, answer, filters = "Reports", TimeToScheduleAnswer, Range

    def get(self, request: Request, cluster: str) -> Response:
        return Response(TimeToScheduleAnswer(*self.span, self.observed, time_to_schedule([self.cluster], self.span)))
