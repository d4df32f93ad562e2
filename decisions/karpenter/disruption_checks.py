"""The checks that can keep a node, and the events in which Karpenter names them."""

import re
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from decisions.karpenter.budgets import Allowance, Reason
from decisions.karpenter.messages import KarpenterMessage

BLOCKED, UNCONSOLIDATABLE = "DisruptionBlocked", "Unconsolidatable"
SPOT_TO_SPOT_TYPES = 15
BALANCED_THRESHOLD = 0.5


class Check(Enum):
    """In Karpenter's order."""

    INITIALIZED = auto()
    DELETING = auto()
    NOMINATED = auto()
    NODE_ANNOTATION = auto()
    POOL = auto()
    POD_ANNOTATION = auto()
    PDB = auto()
    SEVERAL_PDBS = auto()
    STATIC = auto()
    LABELS = auto()
    NEVER = auto()
    WHEN_EMPTY = auto()
    CONSOLIDATE_AFTER = auto()
    BUDGET = auto()
    PLACES = auto()
    UNINITIALIZED_PLACE = auto()
    ONE_REPLACEMENT = auto()
    SPOT_GATE = auto()
    SPOT_TYPES = auto()
    PRICE = auto()
    MIN_VALUES = auto()
    PREFERENCE = auto()
    BALANCED = auto()
    UNPRICED = auto()
    """No check of Karpenter's: the pods need a new node, whose type or price is not known."""
    NOT_RERUN = auto()
    """No check of Karpenter's: the re-runs of this analysis are used up."""
    PODS_UNREAD = auto()


class DisruptionBlock(NamedTuple):
    """The first check that a node fails."""

    check: Check
    pods: tuple[str, ...] = ()
    """As `namespace/name`."""
    names: tuple[str, ...] = ()
    """The PodDisruptionBudgets, the missing label or type, or the node that is not initialised."""
    until: datetime | None = None
    number: int | None = None
    """Of replicas, of new nodes needed, or of cheaper instance types."""
    price: float | None = None
    replacement: tuple[str, float] | None = None
    """The cheapest type that would hold the pods, with its price."""
    score: float | None = None
    allowance: Allowance | None = None
    reason: Reason | None = None
    """For which Karpenter would remove the node."""
    is_sure: bool = True
    """False when it rests on a partial catalogue, or on whether a pod is Ready."""


class Disruptable(NamedTuple):
    """The node passes every check."""

    reason: Reason
    replacements: int = 0
    saving: float | None = None
    """For an hour."""
    claimed_saving: float | None = None
    """Karpenter's figure for a replacement. It takes the lowest offering, even spot where the NodePool forbids it."""


_NAME = r"(?P<names>[\w./ -]{1,600})"
_POD = r'(?:pod "(?P<pod>[\w./-]+)" has|pod has) "karpenter.sh/do-not-disrupt" annotation(?: \(pod=(?P<pods>[\w./-]+))?'
_WORDS = {
    Check.INITIALIZED: r"node isn't initialized|does not have an associated node|contain both a node and",
    Check.DELETING: r"marked for deletion",
    Check.NOMINATED: r"is nominated for a pending pod",
    Check.NODE_ANNOTATION: r"disruption is blocked through the",
    Check.POOL: r'nodepool (?:"[\w.-]+" )?not found',
    Check.POD_ANNOTATION: _POD,
    Check.SEVERAL_PDBS: rf"support multiple pdbs(?: \(poddisruptionbudget\(s\)=\[?{_NAME})?",
    Check.PDB: rf'pdb (?:"(?P<name>[\w./-]+)" )?prevents pod evictions(?: \(poddisruptionbudget=\[?{_NAME})?',
    Check.LABELS: r'(?:instance type|does not have label) "(?P<name>[\w./-]*)"',
    Check.WHEN_EMPTY: r"has non-empty consolidation disabled|has consolidation policy whenempty",
    Check.NEVER: r"has consolidation disabled",
    Check.UNINITIALIZED_PLACE: r"schedule, (?P<pod>[\w./-]+) => would schedule against uninitialized "
    r"(?:node(?:claim)?/(?P<name>[\w.-]+))?",
    Check.PLACES: r"not all pods would schedule(?:, (?P<pod>[\w./-]+) =>)?",
    Check.ONE_REPLACEMENT: r"can't remove without creating (?P<count>\d{1,9}) candidates",
    Check.SPOT_GATE: r"spottospotconsolidation is disabled",
    Check.SPOT_TYPES: r"spottospotconsolidation requires \d+ cheaper [a-z ]+, got (?P<count>\d{1,9})",
    Check.PRICE: r"can't replace with a cheaper node",
    Check.MIN_VALUES: r"filtering by price: ",
}
_PATTERNS = {check: re.compile(words, re.IGNORECASE | re.ASCII) for check, words in _WORDS.items()}


def hold_in(message: KarpenterMessage) -> DisruptionBlock | None:
    """What a DisruptionBlocked or Unconsolidatable event of any version says."""
    for check, pattern in _PATTERNS.items():
        if match := pattern.search(message.text[:2000]):
            parts = match.groupdict()
            pod, names, count = (
                parts.get("pod") or parts.get("pods"),
                parts.get("name") or parts.get("names"),
                parts.get("count"),
            )
            return DisruptionBlock(
                check, (pod,) if pod else (), tuple((names or "").split()), number=int(count) if count else None
            )
    return None
