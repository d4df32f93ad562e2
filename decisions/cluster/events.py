"""Events, in the core API's form."""

from datetime import datetime

from decisions.cluster.wire import Int32, Resource, Time, Wire


class Subject(Wire, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class EventSource(Wire, frozen=True):
    component: str = ""


class Series(Wire, frozen=True):
    count: Int32 = 0
    last_observed_time: Time | None = None


class Event(Resource, frozen=True):
    involved_object: Subject = Subject()
    type: str = ""
    reason: str = ""
    message: str = ""
    count: Int32 = 0
    source: EventSource = EventSource()
    reporting_component: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: Series = Series()

    @property
    def component(self) -> str:
        return self.source.component or self.reporting_component

    @property
    def first_seen(self) -> datetime | None:
        return self.first_timestamp or self.event_time or self.metadata.creation_timestamp or self.last_timestamp

    @property
    def last_seen(self) -> datetime | None:
        return self.series.last_observed_time or self.last_timestamp or self.first_seen

    @property
    def repeats(self) -> int:
        return max(self.count, self.series.count, 1)
