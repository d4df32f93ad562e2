"""Finds the pods that a selector may match, and the selectors that may match a pod, without trying every pair.

Both give candidates, which the caller still tests. Charts give half a cluster the same `component` label, so both go by
namespace, and then by the rarest label that a selector requires.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

from decisions.cluster.selectors import Requirements

_T = TypeVar("_T")
Label = tuple[str, str]


def required_labels(requirements: Requirements) -> list[Label]:
    """Those that every match has."""
    return [(one.key, one.values[0]) for one in requirements if one.operator == "In" and len(one.values) == 1]


class LabelIndex(Generic[_T]):
    """Things that have labels. For `namespaces`, None means all, here and below."""

    def __init__(self) -> None:
        self._all: defaultdict[str, dict[_T, Mapping[str, str]]] = defaultdict(dict)
        self._by_key: defaultdict[str, dict[str, dict[str, list[_T]]]] = defaultdict(dict)
        """By namespace, key and value. A key is indexed once a selector asks for it, and none asks for most."""

    def add(self, namespace: str, labels: Mapping[str, str], item: _T) -> None:
        self._all[namespace][item] = labels
        for key, by_value in self._by_key[namespace].items():
            if key in labels:
                by_value.setdefault(labels[key], []).append(item)

    def remove(self, namespace: str, item: _T) -> None:
        labels = self._all[namespace].pop(item)
        for key, by_value in self._by_key[namespace].items():
            if key in labels:
                by_value[labels[key]].remove(item)

    def candidates(self, namespaces: Collection[str] | None, requirements: Requirements) -> list[_T]:
        found: list[_T] = []
        required = required_labels(requirements)
        for namespace in self._all if namespaces is None else sorted(namespaces):
            fewest: Collection[_T] = self._all.get(namespace, ())
            for key, value in required if fewest else ():
                if len(labelled := self._by_value(namespace, key).get(value, ())) < len(fewest):
                    fewest = labelled
            found += fewest
        return found

    def _by_value(self, namespace: str, key: str) -> dict[str, list[_T]]:
        by_value = self._by_key[namespace].get(key)
        if by_value is None:
            by_value = self._by_key[namespace][key] = {}
            for item, labels in self._all[namespace].items():
                if key in labels:
                    by_value.setdefault(labels[key], []).append(item)
        return by_value


class SelectorIndex(Generic[_T]):
    """Things that have a selector."""

    def __init__(self) -> None:
        self._filed: dict[str | None, dict[Label | None, list[tuple[int, _T]]]] = {}
        self._count = 0

    def add(self, namespaces: Collection[str] | None, requirements: Requirements, item: _T) -> None:
        self._count += 1
        required = required_labels(requirements)
        for namespace in (None,) if namespaces is None else namespaces:
            filed = self._filed.setdefault(namespace, {})
            rarest = min([(len(filed.get(label, ())), label) for label in required])[1] if required else None
            filed.setdefault(rarest, []).append((self._count, item))

    def candidates(self, namespace: str, labels: Mapping[str, str]) -> list[_T]:
        """In the order in which they were added."""
        found: list[tuple[int, _T]] = []
        for filed in (self._filed.get(namespace), self._filed.get(None)):
            if filed:
                for label in (None, *labels.items()):
                    if label in filed:
                        found += filed[label]
        return [item for _, item in sorted(found)] if found else []
