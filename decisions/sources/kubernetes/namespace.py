"""Reads one namespace, for someone who may not list the pods of the whole cluster."""

from dataclasses import replace
from datetime import datetime

from decisions.cluster.state import ClusterObject, ClusterState
from decisions.diagnosis.frame import Frame, Gap, Source
from decisions.sources.connection import UnreadableClusterError
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.kinds import KINDS
from decisions.sources.kubernetes.mirror import refresh
from decisions.sources.kubernetes.objects import malformed_gap, unread_gap
from decisions.sources.odd_values import without_odd_values
from decisions.sources.table import Table

_READ = ("Pod", "Event", "PersistentVolumeClaim", "Deployment", "ReplicaSet", "StatefulSet", "Job")


def are_all_pods_forbidden(api: Api) -> bool:
    try:
        api.get("/api/v1/pods", {"limit": 1})
    except ApiError as error:
        if not error.is_lasting:
            raise api.unreadable(error) from error
        return error.status == 403
    return False


def read_namespace(api: Api, namespace: str, at: datetime, server_version: str | None) -> Frame:
    objects: list[ClusterObject] = []
    listed = []
    text = (
        f"Only the namespace {namespace} was read, because you may not list pods in all namespaces. The answer uses "
        "its pods and events, with no re-run. For node groups and verified fixes, ask for the role in deploy/rbac.yaml."
    )
    gaps = [Gap(Source.CLUSTER, text)]
    for kind in (replace(kind, namespace=namespace) for kind in KINDS if kind.name in _READ):
        try:
            table, _ = refresh(api, kind, Table(), None, "")
        except ApiError as error:
            if kind.name == "Pod":
                raise _no_pods(api, namespace, error) from error
            gaps.append(unread_gap(kind, error))
            continue
        objects.extend(table.objects.values())
        listed.append(kind.name)
        if table.malformed:
            gaps.append(malformed_gap(kind, table.malformed))
    frame = Frame(at, ClusterState(objects, listed), gaps=tuple(gaps), server_version=server_version, is_partial=True)
    return without_odd_values(frame)


def _no_pods(api: Api, namespace: str, error: ApiError) -> UnreadableClusterError:
    if error.status != 403:
        return api.unreadable(error)
    return UnreadableClusterError(
        f"You may not list pods in the namespace {namespace} of the cluster {api.name!r}, nor in all namespaces. "
        "Name a namespace that you may read with -n, or grant the read-only role in deploy/rbac.yaml."
    )
