"""`whyscale cluster add|list|remove`."""

import argparse
from typing import TYPE_CHECKING, Any

from dashboard.cli.store import run_action
from dashboard.cli.table import table

if TYPE_CHECKING:
    from decisions.models import Cluster

_SETTINGS: dict[str, dict[str, Any]] = {
    "context": {"metavar": "NAME", "help": "the kube context (default: the current one)"},
    "kubeconfig": {"metavar": "FILE", "help": "the file that holds the context (default: as for kubectl)"},
    "in_cluster": {"action": "store_true", "help": "use the pod's service account instead of a context"},
    "interval": {"type": int, "metavar": "SECONDS", "help": "the time between collections (default: 15)"},
    "group_label": {"metavar": "KEY", "help": "the node label whose value names a node's group"},
    "autoscaler_version": {"metavar": "V", "help": "such as 1.30.2, when the cluster does not show it"},
    "metrics": {"action": "store_true", "help": "also read the autoscaler's metrics, which needs pods/proxy"},
    "aws": {"action": argparse.BooleanOptionalAction, "help": "read AWS when the nodes run there (default: yes)"},
    "aws_region": {"metavar": "REGION", "help": "the AWS region (default: that of the nodes)"},
    "aws_role": {"metavar": "ARN", "help": "an AWS role to assume"},
}


def add_cluster_arguments(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    for name, options in _SETTINGS.items():
        if name not in without:
            parser.add_argument(f"--{name.replace('_', '-')}", default=None, **options)


def cluster_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given."""
    return {name: value for name in _SETTINGS if (value := getattr(arguments, name, None)) is not None}


def current_source(given: dict[str, Any]) -> dict[str, Any]:
    """The setting that names the current context, or the pod's own cluster. Empty when there is neither."""
    from decisions.sources.live import IN_CLUSTER, current_context

    context = current_context(given.get("kubeconfig"))
    if context is None:
        return {}
    return {"in_cluster": True} if context == IN_CLUSTER else {"context": context}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add = actions.add_parser("add", help="watch a cluster, or replace its settings")
    add.add_argument("name", metavar="NAME")
    add_cluster_arguments(add)
    add.set_defaults(action=_add)
    actions.add_parser("list", help="show every cluster and how its collection is going").set_defaults(action=_list)
    remove = actions.add_parser("remove", help="stop watching a cluster")
    remove.add_argument("name", metavar="NAME")
    remove.add_argument("--purge", action="store_true", help="also delete its history")
    remove.set_defaults(action=_remove)


run = run_action


def _add(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.clusters import ClusterSpec, add_cluster

    given = cluster_settings(arguments)
    if not given.keys() & {"context", "in_cluster"}:
        given |= current_source(given)
    cluster = add_cluster(ClusterSpec(name=arguments.name, **given))
    return [f"{cluster.name} is collected every {cluster.interval} s from {_source(cluster)}, while Whyscale runs."]


def _remove(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.clusters import remove_cluster

    remove_cluster(arguments.name, purge=arguments.purge)
    if arguments.purge:
        return [f"{arguments.name} and its history are deleted."]
    return [f"{arguments.name} is no longer watched. Its history stays; --purge deletes it."]


def _list(_: argparse.Namespace) -> list[str]:
    from decisions.models import Cluster

    rows = [
        (
            cluster.name,
            _source(cluster) if cluster.is_live else "files",
            cluster.origin if cluster.is_live else "import",
            f"{cluster.observed_at:%Y-%m-%d %H:%M:%S}" if cluster.observed_at else "none",
            _state(cluster),
        )
        for cluster in Cluster.objects.all()
    ]
    if not rows:
        return ["There are no clusters. Add one with `whyscale cluster add NAME --context CONTEXT`."]
    return table([("NAME", "SOURCE", "ADDED BY", "NEWEST DATA (UTC)", "STATE"), *rows])


def _source(cluster: "Cluster") -> str:
    return "the pod's service account" if cluster.in_cluster else f"context {cluster.context}"


def _state(cluster: "Cluster") -> str:
    from decisions.queries.base import is_stale

    if not cluster.watched:
        return "not watched" if cluster.is_live else "imported"
    if cluster.last_error:
        return f"failing: {cluster.last_error}"
    if cluster.observed_at is None:
        return "not collected yet"
    return "stale" if is_stale(cluster) else f"collected every {cluster.interval} s"
