"""How to reach one cluster and its cloud account. It holds no credentials."""

from dataclasses import dataclass

from decisions.cluster.errors import InputError

IN_CLUSTER = "in-cluster"


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    context: str | None = None
    """None for the current context or, when there is none, the pod's service account."""
    kubeconfig: str | None = None
    """None for $KUBECONFIG, then ~/.kube/config."""
    in_cluster: bool = False
    aws: bool = True
    aws_region: str | None = None
    """None for the nodes' region."""
    aws_role: str | None = None
    aws_prices: bool = False
    """Off by default, because it needs two more permissions."""
    metrics: bool = False
    """Off by default, because `pods/proxy` opens every port of the autoscaler's pod."""
    timeout: float = 20
    """Seconds to wait for any one answer."""


class UnreadableClusterError(InputError):
    """The cluster cannot be read at all. The message is one line, with the cause and what to do."""
