"""Label selectors and node selectors."""

import re
from collections.abc import Mapping

from decisions.cluster.wire import Wire

_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


class Requirement(Wire, frozen=True):
    key: str = ""
    operator: str = "In"
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value and len(self.values) == 1:
                if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0])):
                    return False
                difference = int(value) - int(self.values[0])
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


Requirements = tuple[Requirement, ...]


def equalities(labels: Mapping[str, str]) -> Requirements:
    return tuple([Requirement(key, "In", (value,)) for key, value in sorted(labels.items())])


def all_match(requirements: Requirements, labels: Mapping[str, str]) -> bool:
    for requirement in requirements:  # noqa: SIM110 - a generator costs too much on this path
        if not requirement.matches(labels):
            return False
    return True


def describe(requirements: Requirements) -> str:
    return ", ".join(map(str, requirements)) or "any labels"


class LabelSelector(Wire, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: Requirements = ()

    @property
    def requirements(self) -> Requirements:
        return equalities(self.match_labels) + self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all_match(self.requirements, labels)


class NodeSelectorTerm(Wire, frozen=True):
    match_expressions: Requirements = ()
    match_fields: Requirements = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        if not (self.match_expressions or self.match_fields):
            return False
        return all_match(self.match_expressions, labels) and all_match(self.match_fields, {"metadata.name": name})


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return any(term.matches(name, labels) for term in self.node_selector_terms)

    @property
    def keys(self) -> tuple[str, ...]:
        """The labels that it reads."""
        return tuple({one.key: None for term in self.node_selector_terms for one in term.match_expressions})

    @property
    def reads_name(self) -> bool:
        return any(term.match_fields for term in self.node_selector_terms)

    def __str__(self) -> str:
        return " or ".join(describe(term.match_expressions + term.match_fields) for term in self.node_selector_terms)
