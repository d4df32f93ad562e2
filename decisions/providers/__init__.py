"""What differs by platform, in one pure module for each. `identify` is the only place that decides which it is."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from decisions.cluster.names import BETA_REGION, REGION
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT
from decisions.providers import aws, azure, clusterapi, gce, hetzner, openshift, rancher
from decisions.providers.base import ErrorClass, Instruction, Provider, Shape

# A node is matched by every platform's rules, in this order, since one platform can run on another.
PROVIDERS: tuple[type[Provider], ...] = (
    *(aws.Aws, gce.Gce, azure.Azure, hetzner.Hetzner, Provider),
    *(openshift.OpenShift, rancher.Rancher, clusterapi.ClusterApi),
)
GROUP_LABELS = tuple(label for provider in PROVIDERS for label in provider.group_labels)
RESERVED_LABELS = (*GROUP_LABELS, *(label for provider in PROVIDERS for label in provider.reserved_labels))
ZONAL_POOL_LABELS = tuple(label for one in PROVIDERS if one.pool_is_a_group_per_zone for label in one.group_labels)
# A label that shows spot outranks one that only shows the platform's default.
_CAPACITY_LABELS = sorted(
    {(*label, kind): None for provider in PROVIDERS for label, kind in provider.capacity_labels.items()},
    key=lambda entry: entry[2] == ON_DEMAND,
)
_CAPACITY_KEYS = frozenset(key for key, _, _ in _CAPACITY_LABELS)
SPOT_LABELS = frozenset(key for key, _, kind in _CAPACITY_LABELS if kind == SPOT)
_NOT_LETTERS = re.compile(r"[^a-z]+")


def identify(
    named: str | None,
    groups: Collection[str],
    nodes: Collection[Node],
    texts: Iterable[str],
    region: str | None,
    *,
    implied: str | None = None,
    mentions: str = "",
) -> Provider:
    """The platform, by the strongest sign.

    `named` is --cloud-provider or as sure, and `texts` are errors. `implied` is the provider whose replies or own log
    lines were seen. `mentions` has the names and events of a paste that shows no autoscaler of the cluster's own.
    """
    node = next(iter(nodes), None)
    region = (node_region(node) if node else None) or region
    by_name = {name: one for one in PROVIDERS for name in (one.name, one.service, one.service_log) if name}
    by_name["hcloud"] = hetzner.Hetzner
    for provider in PROVIDERS:
        if provider.group_names and any(map(provider.group_names.fullmatch, groups)):
            return provider(region)
    if named in (None, "", "clusterapi") and node and openshift.MACHINE in node.metadata.annotations:
        return openshift.OpenShift(region)
    service = next(_managed_services(nodes, mentions), None)
    if named:
        provider = by_name.get(named, Provider)
        return provider(region, provider is service or named in (provider.service, provider.service_log))
    if service:
        return service(region, is_managed_service=True)
    schemes = [scheme for node in nodes if (scheme := node.spec.provider_id.partition(":")[0])]
    if schemes or implied:
        return next((by_name[name] for name in (*schemes, implied or "") if name in by_name), Provider)(region)
    hints = (*groups, *texts, node.name if node else "")
    hinted = (provider for provider in PROVIDERS if provider.text_signs and any(map(provider.text_signs.search, hints)))
    return next(hinted, Provider)(region)


def of_node_classes(*kinds: str) -> aws.Aws | azure.Azure:
    """The platform that defines these kinds of Karpenter's node classes. Any unknown kind is read as AWS's."""
    return azure.Azure() if azure.NODE_CLASS in kinds else aws.Aws()


def _managed_services(nodes: Collection[Node], mentions: str) -> Iterator[type[Provider]]:
    for provider in PROVIDERS:
        if any(label in node.labels for label in provider.service_labels for node in nodes):
            yield provider
    yield from (
        provider for provider in PROVIDERS if provider.service_signs and provider.service_signs.search(mentions)
    )


@lru_cache(maxsize=4096)
def short_name(group: str) -> str:
    """By every platform's rule, since messages are read before the platform is known."""
    for provider in PROVIDERS:
        group = provider.short_name(group)
    return group


def pool_of(node: Node) -> str | None:
    return next(filter(None, (provider.pool_of(node) for provider in PROVIDERS)), None)


def capacity_type_of(labels: Mapping[str, str]) -> str | None:
    """on-demand, spot or reserved. None when no label tells."""
    for key, value, kind in () if _CAPACITY_KEYS.isdisjoint(labels) else _CAPACITY_LABELS:
        if key in labels and value in (None, labels[key].lower()):
            return kind
    return None


@lru_cache(maxsize=4096)
def shape_of(instance_type: str) -> Shape | None:
    return next(filter(None, (provider.shape_of(instance_type) for provider in PROVIDERS)), None)


def group_candidates(node: Node) -> list[str]:
    return [name for provider in PROVIDERS for name in provider.group_candidates(node)]


def label_value_in(group: str, tags: Mapping[str, str] | None = None) -> str | None:
    """The value that the group's nodes have for one of GROUP_LABELS, by the group's tags or its generated name."""
    for provider in PROVIDERS:
        if tags and (value := tags.get(provider.pool_tag)):
            return value
    patterns = (pattern for provider in PROVIDERS for pattern in provider.generated_names)
    return next((match[1] for pattern in patterns if (match := pattern.fullmatch(group))), None)


def node_region(node: Node) -> str | None:
    match = aws.REGION.search(f"{node.spec.provider_id} {node.zone} {node.name}")
    return node.labels.get(REGION) or node.labels.get(BETA_REGION) or (match[1] if match else None)


def classify_error(text: str) -> ErrorClass:
    """By every platform's phrases, since a pasted error may be all that is known."""
    letters = _letters(text)
    for error_class in ErrorClass:
        phrases = (phrase for provider in PROVIDERS for phrase in provider.errors.get(error_class, ()))
        if any(_letters(phrase) in letters for phrase in phrases):
            return error_class
    return ErrorClass.OTHER if len(text.split()) > 1 else ErrorClass.NO_REASON


def missing_role(error: str) -> Instruction | None:
    return next(filter(None, (provider.missing_role(error) for provider in PROVIDERS)), None)


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.lower())
