"""What differs by platform, in one pure module for each. `identify` is the only place that decides which it is."""

import re
from collections.abc import Collection, Iterable

from decisions.cluster import names
from decisions.cluster.nodes import Node
from decisions.providers import aws, azure, clusterapi, gce
from decisions.providers.base import ErrorClass, Provider

PROVIDERS: tuple[type[Provider], ...] = (clusterapi.ClusterApi, aws.Aws, gce.Gce, azure.Azure)
_NOT_LETTERS = re.compile(r"[^a-z]+")


def identify(
    named: str | None, groups: Collection[str], nodes: Collection[Node], texts: Iterable[str], region: str | None
) -> Provider:
    """The platform, by the strongest sign. `named` is --cloud-provider or as sure, and `texts` are errors."""
    node = next(iter(nodes), None)
    region = (node_region(node) if node else None) or region
    for provider in PROVIDERS:
        if provider.group_names and any(map(provider.group_names.fullmatch, groups)):
            return provider(region)
    schemes = [scheme for node in nodes if (scheme := node.spec.provider_id.partition(":")[0])]
    if sure := [named] if named else schemes:
        return next((provider for provider in PROVIDERS if provider.name in sure), Provider)(region)
    hints = (*groups, *texts, node.name if node else "")
    hinted = (provider for provider in PROVIDERS if provider.text_signs and any(map(provider.text_signs.search, hints)))
    return next(hinted, Provider)(region)


def node_region(node: Node) -> str | None:
    match = aws.REGION.search(f"{node.spec.provider_id} {node.zone} {node.name}")
    return node.labels.get(names.REGION) or node.labels.get(names.BETA_REGION) or (match[1] if match else None)


def classify_error(text: str) -> ErrorClass:
    """By every platform's phrases, since a pasted error may be all that is known."""
    letters = _letters(text)
    providers: tuple[type[Provider], ...] = (Provider, *PROVIDERS)
    for error_class in ErrorClass:
        phrases = (phrase for provider in providers for phrase in provider.errors.get(error_class, ()))
        if any(_letters(phrase) in letters for phrase in phrases):
            return error_class
    return ErrorClass.OTHER if len(text.split()) > 1 else ErrorClass.NO_REASON


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.lower())
