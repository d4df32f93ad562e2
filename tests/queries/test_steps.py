from itertools import pairwise

from decisions.models import Coverage, GroupSize
from decisions.queries.base import Span
from decisions.queries.capacity import zone_timelines
from decisions.queries.groups import group_timeline, group_timelines
from decisions.queries.steps import peak_of
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def test_thinning_keeps_each_peak_near_its_time_and_leaves_no_hole(cluster, clock):
    group, peaks, span = cluster.groups.create(name="general"), {123: 90, 1777: 70}, Span(at(0), at(30_000))
    clock.now = cluster.observed_at = span.end
    Coverage.objects.create(cluster=cluster, source="cluster", start=span.start, end=span.end)
    GroupSize.objects.bulk_create(
        GroupSize(
            cluster=cluster,
            group=group,
            start=at(15 * n),
            end=at(15 * n + 15),
            target=peaks.get(n, n % 3),
            backoff=n == 9,
        )
        for n in range(2000)
    )
    for steps, flag in (
        (group_timeline(group, span, 40), "backoff"),
        (group_timelines(cluster, span, 40)[group.pk], "trouble"),
    ):
        assert 40 <= len(steps) <= 80
        assert all(one.end == following.start for one, following in pairwise(steps))
        for n, peak in peaks.items():
            (step,) = (step for step in steps if step.values["target"] == peak)
            assert step.start <= at(15 * n).timestamp() < step.end <= step.start + 750
        assert sum(step.values[flag] for step in steps) == 1
        assert peak_of(steps, "ready") is None


def test_weeks_of_groups_and_zones_come_from_their_peaks(cluster, clock):
    cluster.interval = 86_400
    sizes = {0: 2, 1: 9, 2: 3, 13: 3, 14: 1, 100: 1, 170: 1, 200: 4}
    for hours, size in sizes.items():
        clock.now = at(hours=hours)
        record(
            cluster,
            make.analysis(
                clock.now, groups=[make.group(size=size, backoff=hours == 14)], zones=[make.zone(nodes=size)]
            ),
        )
    Coverage.objects.update(start=at(0), end=clock.now)
    cluster.coverage.filter(ongoing=False).delete()
    (steps,) = group_timelines(cluster, Span(at(0), clock.now)).values()
    shown = [((step.start - at(0).timestamp()) / 3600, step.values["target"], step.values["trouble"]) for step in steps]
    assert shown == [(0, 9, 0), (13, 3, 1), (100, 1, 0), (200, 4, 0)]
    (steps,) = zone_timelines(cluster, Span(at(0), clock.now)).values()
    assert [step.values["nodes"] for step in steps] == [9, 3, 1, 4]
