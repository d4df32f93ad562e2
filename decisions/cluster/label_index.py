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
        self._all: defaultdict[str, list[_T]] = defaultdict(list)
        self._by_label: defaultdict[str, defaultdict[Label, list[_T]]] = defaultdict(lambda: defaultdict(list))

    def add(self, namespace: str, labels: Mapping[str, str], item: _T) -> None:
        self._all[namespace].append(item)
        by_label = self._by_label[namespace]
        for label in labels.items():
            by_label[label].append(item)

    def remove(self, namespace: str, labels: Mapping[str, str], item: _T) -> None:
        self._all[namespace].remove(item)
        for label in labels.items():
            self._by_label[namespace][label].remove(item)

    def candidates(self, namespaces: Collection[str] | None, requirements: Requirements) -> list[_T]:
        found, required = [], required_labels(requirements)
        for namespace in self._all if namespaces is None else sorted(namespaces):
            fewest = self._all.get(namespace, [])
            for label in required if fewest else ():
                fewest = min(fewest, self._by_label[namespace].get(label, []), key=len)
            found += fewest
        return found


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
