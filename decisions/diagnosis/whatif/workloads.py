"""A cluster's pods and controllers by workload. It is built once, and every change starts from it."""

from decisions.cluster.controllers import Controller
from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.diagnosis.words import listed

WorkloadKey = tuple[str, str, str]
"""Namespace, kind and name."""


class Workloads:
    def __init__(self, cluster: ClusterState) -> None:
        self.cluster = cluster
        self.others = [item for item in cluster.objects() if not isinstance(item, Pod)]
        self.controllers = {(item.namespace, item.kind, item.name): item for item in cluster.controllers.values()}
        self.pods: dict[WorkloadKey, list[Pod]] = {}
        for pod in cluster.pods.values():
            if not pod.is_finished:
                self.pods.setdefault((pod.namespace, *cluster.workload_of(pod.pod_template, pod.name)), []).append(pod)


def newest(pods: list[Pod]) -> Pod | None:
    return max(pods, key=lambda pod: pod.created.timestamp() if pod.created else 0, default=None)


def find_workload(
    name: str, usual: str | None, pods: dict[WorkloadKey, list[Pod]], controllers: dict[WorkloadKey, Controller]
) -> WorkloadKey:
    """By `name`, `namespace/name` or `namespace/kind/name`. A plain name is in the `usual` namespace, if given."""
    place, _, plain = name.rpartition("/")
    known = [*pods, *(key for key, item in controllers.items() if not item.metadata.owner_references)]
    wanted = place or usual or ""
    matches = sorted({key for key in known if key[2] == plain and wanted in ("", key[0], f"{key[0]}/{key[1].lower()}")})
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = listed([f"{space}/{kind.lower()}/{plain}" for space, kind, _ in matches])
        raise InputError(f"{name} could be {choices}: name one of them")
    others = listed(sorted({f"{key[0]}/{key[2]}" for key in known}), 8) or "none"
    raise InputError(f"there is no workload {f'{wanted}/' if wanted else ''}{plain}. There are {others}")
