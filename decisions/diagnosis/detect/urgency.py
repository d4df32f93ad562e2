"""Two facts about pending pods that hold whatever their cause: are they stuck, and does anyone need them to run?"""

import re
from datetime import timedelta

from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context.pod_group import PodGroup, pending_since

# The default of --max-node-provision-time, after which the autoscaler itself gives up on a node.
_LONGEST_SCALE_UP = timedelta(minutes=15)
_PAUSE_IMAGE = re.compile(r"(^|[/-])pause(-(amd64|arm64|arm))?(:[^/]*)?(@.*)?$")
_PLACEHOLDER_NAME = re.compile(r"over-?provision|placeholder|balloon|headroom|capacity-res")


def is_stuck_for_certain(pod_group: PodGroup, cause: Cause) -> bool:
    """The scheduler refuses the pods, and either the autoscaler has declined them or no node came in time."""
    refused = [pod for pod in pod_group.pods if pod.is_unschedulable]
    if not refused or cause in EXPECTED_WAITS:
        return False
    since = min(filter(None, map(pending_since, refused)), default=None)
    is_overdue = since is not None and pod_group.context.is_older(since, _LONGEST_SCALE_UP)
    return is_overdue or pod_group.recent.decline is not None


def is_placeholder(pod_group: PodGroup) -> bool:
    """Whether the pods only keep room for others. It takes two signs, since real workloads show any one of them."""
    spec = pod_group.spec
    yields_to_others = (spec.priority or 0) < 0
    only_pauses = any(_PAUSE_IMAGE.search(container.image) for container in spec.containers[:1])
    is_named_so = _PLACEHOLDER_NAME.search(pod_group.name) is not None
    return (yields_to_others and only_pauses) or (is_named_so and (yields_to_others or only_pauses))
