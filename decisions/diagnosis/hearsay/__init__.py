"""The verdicts that words alone support, for pods, nodes and scale-ups that cannot be re-run."""

from decisions.autoscaler.witness import Witness
from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Verdict

__all__ = ["pod_verdict", "supplement"]


def pod_verdict(pod: Pod, frame: Frame, witness: Witness) -> Verdict | None:
    """What the autoscaler's words say of a real pod. None when they support no cause."""
    from decisions.diagnosis.hearsay.lore import Lore
    from decisions.diagnosis.hearsay.pods import judge
    from decisions.diagnosis.hearsay.stories import story_of

    lore = Lore(frame, witness)
    return judge(story_of(pod, lore), lore, health=None)


def supplement(analysis: Analysis, frame: Frame, witness: Witness) -> Analysis:
    """Adds what the cluster's objects did not cover. A full listing leaves nothing to add, and imports nothing."""
    if not (frame.excerpt or frame.templates):
        return analysis
    from decisions.diagnosis.hearsay.excerpt import add_workloads, complete

    return (complete if frame.excerpt else add_workloads)(analysis, frame, witness)
