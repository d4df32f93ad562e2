"""All that one analysis leaves for the next: the snapshot, and what the filters and estimator found on each template.

Every scale-up of a frame, every loop of a re-run and every collection asks much the same of the same templates. Each
key holds all that its value depends on, so an entry is never wrong, and one that is missing only costs time.
"""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.simulator.budget_index import BudgetIndex
from decisions.cluster_autoscaler.versions import Behaviour
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.kept_snapshot import KeptSnapshot
from decisions.scheduler.pod_info import PodInfo

_T = TypeVar("_T")
_MOST_ON_A_SHELF = 200_000


class Shelf(Generic[_T]):
    """Drops what a whole frame did not ask for, and everything when it is full."""

    def __init__(self, most: int = _MOST_ON_A_SHELF) -> None:
        self.current: dict[Hashable, _T] = {}
        self._before: dict[Hashable, _T] = {}
        self._most = most

    def __len__(self) -> int:
        return len(self.current) + len(self._before)

    def get(self, key: Hashable) -> _T | None:
        found = self.current.get(key)
        if found is None and (found := self._before.pop(key, None)) is not None:
            self.current[key] = found
        return found

    def put(self, key: Hashable, value: _T) -> _T:
        if len(self.current) >= self._most:
            self.current.clear()
        self.current[key] = value
        return value

    def next_frame(self) -> None:
        self._before, self.current = self.current, {}


class Situation:
    """Stands for one kind of pod with its `Fit.surroundings`, and holds its failures on each kind of template."""

    __slots__ = ("failures",)

    def __init__(self) -> None:
        self.failures: dict[object, list[Failure]] = {}


class RerunCache:
    """For one cluster, and one analysis at a time."""

    def __init__(self) -> None:
        self._basis: object = None
        self._storage: object = None
        self.storage_changes = 0
        """Part of the key of each pod with a claim."""
        self._empty()

    def _empty(self) -> None:
        self.snapshot: KeptSnapshot | None = None
        self.pod_infos: Shelf[PodInfo] = Shelf()
        self.templates: Shelf[object] = Shelf(20_000)
        """A short token for the content of each node template."""
        self.situations: Shelf[Situation] = Shelf(20_000)
        self.fits: Shelf[bytes] = Shelf(2_000)
        """Which of some batches fit a template."""
        self.packings: Shelf[tuple[int, tuple[tuple[int, int], ...]]] = Shelf(20_000)
        """The nodes, and the pods helped of the batch at each position."""
        self._budgets = BudgetIndex([])
        self._budget_names: Shelf[list[str]] = Shelf()

    @property
    def _shelves(self) -> tuple[Shelf[Any], ...]:
        return self.pod_infos, self.templates, self.situations, self.fits, self.packings, self._budget_names

    def budget_finder(self, cluster: ClusterState) -> Callable[[PodTemplate], list[str]]:
        """Gives the names of a pod's budgets. They are kept until a selector changes, whatever the budgets allow."""
        selectors = [(budget.namespace, budget.name, budget.spec.selector) for budget in cluster.budgets]
        if selectors != self._budgets.selectors:
            self._budgets, self._budget_names = BudgetIndex(selectors), Shelf()
        index, known = self._budgets, self._budget_names

        def names_for(pod_template: PodTemplate) -> list[str]:
            names = known.get(pod_template)
            return known.put(pod_template, index.names_for(pod_template)) if names is None else names

        return names_for

    @property
    def size(self) -> int:
        """In entries, of a few hundred bytes each."""
        failures = sum(len(situation.failures) for situation in self.situations.current.values())
        return failures + sum(map(len, self._shelves)) + (self.snapshot.size if self.snapshot else 0)

    def next_frame(self, cluster: ClusterState, behaviour: Behaviour) -> None:
        """The keys leave out the version and the namespaces, so a change in those empties the cache."""
        storage = cluster.claims, cluster.volumes, cluster.storage_classes, cluster.scheduler_misses_claims
        if storage != self._storage:
            self.storage_changes += 1
        self._storage = storage
        basis = behaviour.version, cluster.listed, cluster.namespace_labels
        if basis != self._basis:
            self._empty()
        self._basis = basis
        if self.snapshot and not self.snapshot.is_worth_keeping(cluster):
            self.snapshot = None
        in_use = set(self.templates.current.values())
        for situation in self.situations.current.values():
            for template in situation.failures.keys() - in_use:
                del situation.failures[template]
        for shelf in self._shelves:
            shelf.next_frame()
