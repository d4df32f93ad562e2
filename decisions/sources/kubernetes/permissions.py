"""Tries the one permission whose lack leaves no gap. It tries by reading, since even an access review is a POST."""

from concurrent.futures import ThreadPoolExecutor

from decisions.sources.connection import Connection
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.kinds import KARPENTER_KINDS, KINDS, ResourceKind


def unwatchable_kinds(connection: Connection) -> list[ResourceKind]:
    """These are listed in full at every collection."""
    api, kinds = Api(connection), (*KINDS, *KARPENTER_KINDS)

    def is_refused(kind: ResourceKind) -> bool:
        try:
            api.get(kind.path, {"watch": "true", "timeoutSeconds": 1, "fieldSelector": "metadata.name=whyscale-doctor"})
        except ApiError as error:
            return error.status == 403
        return False

    with ThreadPoolExecutor(len(kinds)) as pool:
        return [kind for kind, refused in zip(kinds, pool.map(is_refused, kinds), strict=True) if refused]
