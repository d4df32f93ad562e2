"""One simulation of a change: the pods use the room that there is, and each autoscaler grows for the rest."""

from collections.abc import Sequence

from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.review.shared_pods import one_verdict_each
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.cost import Fleet, fleet_after, return_to_their_nodes
from decisions.diagnosis.whatif.placement import Placement, ScaleUpSimulator, narrowed, pod_keys
from decisions.diagnosis.whatif.rollout import Rollout
from decisions.diagnosis.whatif.workloads import Workloads


class Run:
    """It holds only inside the fork of the snapshot in which it was made."""

    def __init__(
        self,
        context: AnalysisContext,
        rollout: Rollout,
        simulators: Sequence[ScaleUpSimulator],
        pods: Sequence[Pod],
        before: Workloads | None = None,
    ) -> None:
        """Restarted pods first try the nodes that they had `before`."""
        self.context, self.rollout, self.pods, self._simulators = context, rollout, pods, simulators
        held = pod_keys(workload for simulator in simulators for workload in simulator.held)
        self.placement = placement = Placement(context, pods, held)
        if before:
            return_to_their_nodes(placement, before)
        placement.schedule(placement.candidates())
        self.grown = [simulator.grow(placement) for simulator in simulators]
        # Pods that cause no scale-up still take what room there is.
        placement.schedule([*placement.candidates(), *placement.expendable()])

    @property
    def growth(self) -> list[Growth]:
        return [group for part in self.grown for group in part.groups]

    def verdicts(self, left: Sequence[Pod]) -> tuple[Workload, ...]:
        reviews = []
        for simulator in reversed(self._simulators):
            held = pod_keys(simulator.held)
            found = simulator.explain([pod for pod in left if pod.key not in held], self.placement)
            reviews.append([*found, *narrowed(simulator.held, {pod.key for pod in left})])
        # Pods that already wait on purpose are not affected by the change.
        return tuple(one for one in one_verdict_each(reviews) if one.cause not in EXPECTED_WAITS or one.since is None)

    def scale_down(self, now: AnalysisContext) -> Fleet:
        """The nodes that would be left. Call it last, since it moves pods."""
        node_infos = list(self.context.simulation.snapshot.node_infos.values())
        return fleet_after(node_infos, [simulator.shrink(self.placement) for simulator in self._simulators], now)
