"""Declares the clusters to watch: in the configuration file, by command, or as the context that `serve` is given."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from django.db import transaction
from django.utils import timezone
from msgspec import Struct, json
from msgspec.structs import asdict, replace

from decisions.cluster.declared import DeclaredGroup
from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.versions import parse_version
from decisions.models import Cluster
from decisions.models.clusters import DEFAULT_INTERVAL
from decisions.services.prune import delete_history
from decisions.sources.files.node_pools import sized

log = logging.getLogger(__name__)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_LONGEST_INTERVAL = 3600


class ClusterSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An entry of the file's `clusters`. Each field is also a column of the cluster."""

    name: str
    context: str = ""
    kubeconfig: str = ""
    in_cluster: bool = False
    interval: int = DEFAULT_INTERVAL
    group_label: str = ""
    autoscaler_version: str | float = ""
    metrics: bool = False
    aws: bool = True
    aws_region: str = ""
    aws_role: str = ""
    node_groups: tuple[DeclaredGroup, ...] = ()


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:120]!r} cannot name a cluster. Use up to 100 letters, digits, dots, hyphens and underscores, "
            "starting with a letter or digit."
        )


def check_spec(spec: ClusterSpec) -> None:
    check_name(spec.name)
    version = spec.autoscaler_version
    problems = {
        "needs either a kube context or the in-cluster account": bool(spec.context) == spec.in_cluster,
        "takes no kubeconfig with the in-cluster account": spec.in_cluster and spec.kubeconfig,
        f"needs an interval from 1 to {_LONGEST_INTERVAL} seconds": not 1 <= spec.interval <= _LONGEST_INTERVAL,
        "needs its autoscaler version in quotes, since YAML reads 1.30 as 1.3": not isinstance(version, str),
        "needs an autoscaler version such as 1.30 or 1.30.2": version and parse_version(str(version)) is None,
        "needs an AWS role's ARN, as in arn:aws:iam::111122223333:role/whyscale": spec.aws_role
        and not spec.aws_role.startswith("arn:"),
        "has a control character in a setting": not all(str(value).isprintable() for value in asdict(spec).values()),
    }
    if problem := next((text for text, applies in problems.items() if applies), None):
        raise InputError(f"Cluster {spec.name} {problem}.")


def add_cluster(spec: ClusterSpec, origin: Cluster.Origin = Cluster.Origin.COMMAND) -> Cluster:
    """Adding a name again replaces its settings, and keeps its history."""
    check_spec(spec)
    columns = asdict(spec) | {"origin": origin, "watched": True}
    columns["node_groups"] = json.decode(json.encode([sized(group) for group in spec.node_groups]))
    if spec.kubeconfig:
        columns["kubeconfig"] = str(Path(spec.kubeconfig).absolute()) if spec.kubeconfig[0] != "~" else spec.kubeconfig
    with transaction.atomic():
        cluster, created = Cluster.objects.get_or_create(name=spec.name, defaults=columns)
        if not cluster.is_live:
            raise InputError(f"{spec.name} is an imported cluster. Choose another name.")
        if origin != Cluster.Origin.FILE:
            _check_not_in_file(cluster)
        if not created and any(getattr(cluster, name) != value for name, value in columns.items()):
            Cluster.objects.filter(pk=cluster.pk).update(**columns, due_at=timezone.now())
            cluster.refresh_from_db()
    return cluster


def remove_cluster(name: str, *, purge: bool) -> None:
    cluster = Cluster.objects.filter(name=name).first() if _NAME.fullmatch(name) else None
    if cluster is None:
        raise InputError(f"There is no cluster named {name!r}. See `whyscale cluster list`.")
    _check_not_in_file(cluster)
    if not (purge or cluster.watched):
        raise InputError(f"{name} is not being watched. To delete its history, add --purge.")
    Cluster.objects.filter(pk=cluster.pk).update(watched=False, lease="", lease_until=None)
    if purge:
        delete_history(cluster)


def _check_not_in_file(cluster: Cluster) -> None:
    if cluster.origin == Cluster.Origin.FILE and cluster.watched:
        raise InputError(f"{cluster.name} is declared in the configuration file. Change it there, and restart.")


@transaction.atomic
def declare_clusters(specs: Sequence[ClusterSpec], origin: Cluster.Origin) -> None:
    """Makes these the watched clusters of that origin. Any other keeps its history, but is no longer collected."""
    for name, uses in Counter(spec.name for spec in specs).items():
        if uses > 1:
            raise InputError(f"Cluster {name} is declared {uses} times.")
    for imported in Cluster.objects.filter(name__in=[spec.name for spec in specs], kind=Cluster.Kind.IMPORTED):
        _free_name(imported)
    kept = [add_cluster(spec, origin).pk for spec in specs]
    others = Cluster.objects.filter(origin=origin).exclude(pk__in=kept)
    others.update(watched=False)
    # Such as a mistyped context, which would stay in every list.
    others.filter(observed_at=None).delete()


def _free_name(imported: Cluster) -> None:
    """A paste that was kept under a declared cluster's name must not stop a start."""
    names = (f"{imported.name[:80]}-imported-{number}" for number in count(1))
    name = next(name for name in names if not Cluster.objects.filter(name=name).exists())
    Cluster.objects.filter(pk=imported.pk).update(name=name)
    log.warning("The imported cluster %s is renamed to %s, since a declared cluster has its name.", imported.name, name)


def named_after_context(spec: ClusterSpec) -> ClusterSpec:
    """An EKS context is an ARN, whose last part is the name that people know."""
    context = spec.context or "in-cluster"
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", context.rpartition("/")[2]).strip("._-")[:90] or "cluster"
    same = {"origin": Cluster.Origin.SERVE, "context": spec.context, "in_cluster": spec.in_cluster}
    if earlier := Cluster.objects.filter(**same).first():
        name = earlier.name
    elif Cluster.objects.filter(name=name).exists():
        name += "-" + hashlib.sha256(context.encode(errors="replace")).hexdigest()[:6]
    return replace(spec, name=name)
