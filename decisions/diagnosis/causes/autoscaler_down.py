from collections.abc import Iterator
from datetime import datetime, timedelta

from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, span

HANDOVER = timedelta(minutes=1)
"""Time enough for a restart, or for a standby replica to take over."""
LONGEST_LOOP = timedelta(minutes=5)
"""A loop in a large cluster can take minutes."""


class AutoscalerDown(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_DOWN
    docs = Docs(
        meaning="The autoscaler runs no loop: it has no pod, its pod crashes, or its Lease is not renewed.",
        confirm="The Lease's `renewTime` is old, and so is the time in Cluster Autoscaler's status ConfigMap.",
        fix="Read the autoscaler's last log lines, fix the error, and restart it.",
    )

    subject: str = "autoscaler"

    def repairs(self, context: WordingContext) -> Iterator[Advice]:
        raise NotImplementedError

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from self.repairs(context)
        if context.autoscaler.is_karpenter:
            yield Advice("If pods cannot wait, add nodes to a node group that Karpenter does not manage.", "now")
        else:
            yield Advice("If pods cannot wait, raise a node group's target size in the cloud by hand.", "now")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary=f"No node is added or removed until {context.autoscaler.name} runs.")


class PodNotRunning(AutoscalerDown, frozen=True, kw_only=True):
    pod: str
    state: str | None = None
    """The reason in its container's state. None for a pod that is not scheduled."""
    restarts: int = 0
    exit_reason: str = ""
    """Empty when the container has never ended."""
    exit_code: int | None = None
    error: str = ""

    @property
    def is_crash_loop(self) -> bool:
        return self.state == "CrashLoopBackOff"

    def summary(self, context: WordingContext) -> str:
        if self.state is None:
            return f"{context.autoscaler.title}'s pod {self.pod} cannot be scheduled on any node."
        state = f"is in {self.state}" if self.state else "is not running"
        restarts = f" after {self.restarts} restarts" if self.restarts > 1 else ""
        summary = f"{context.autoscaler.title}'s pod {self.pod} {state}{restarts}."
        if self.exit_reason:
            code = "" if self.exit_code is None else f", exit code {self.exit_code}"
            summary += f" Its container last ended with {self.exit_reason}{code}."
        return f"{summary} The last error in its log: {gist(self.error)}" if self.error else summary

    def repairs(self, context: WordingContext) -> Iterator[Advice]:
        if "OOMKilled" in (self.state, self.exit_reason):
            yield Advice(f"Raise {context.autoscaler.name}'s memory request and limit.", "now")
        elif self.state is None and context.autoscaler.is_karpenter:
            yield Advice("Make room for the pod on a node that Karpenter does not manage.", "now")
        elif self.state is None:
            yield Advice("Make room for the pod, and give it the PriorityClass system-cluster-critical.", "now")
        else:
            yield Advice(f"Fix what stops the pod, or undo the last change to {context.autoscaler.name}.", "now")
        if self.exit_reason or self.is_crash_loop:
            yield _previous_log(context)
        else:
            yield check("Read the pod's events.", context.autoscaler.kubectl("describe", "pod", self.pod))


class NoPod(AutoscalerDown, frozen=True, kw_only=True):
    controller: str
    """As `Kind namespace/name`."""
    is_scaled_to_zero: bool = False

    def summary(self, context: WordingContext) -> str:
        state = "is scaled to zero" if self.is_scaled_to_zero else "has no pod"
        return f"{context.autoscaler.title}'s {self.controller} {state}."

    def repairs(self, context: WordingContext) -> Iterator[Advice]:
        autoscaler = context.autoscaler
        if self.is_scaled_to_zero:
            command = autoscaler.kubectl("scale", autoscaler.target, "--replicas=1")
            yield Advice(
                f"Scale {autoscaler.name} up again, unless it was stopped on purpose.",
                "now",
                command=command,
                edits_autoscaler=True,
            )
        else:
            yield check("See why no pod is created.", autoscaler.kubectl("describe", autoscaler.target))


class Exited(AutoscalerDown, frozen=True, kw_only=True):
    error: str

    def summary(self, context: WordingContext) -> str:
        return f"{context.autoscaler.title} exited, and nothing shows that it ran again: {gist(self.error)}"

    def repairs(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(f"Fix that error, or undo the last change to {context.autoscaler.name}.", "now")
        yield _previous_log(context)


class LeaseNotRenewed(AutoscalerDown, frozen=True, kw_only=True):
    since: datetime
    duration: timedelta
    is_pod_running: bool = False

    def summary(self, context: WordingContext) -> str:
        since = f", since {clock}" if (clock := context.clock(self.since)) else ""
        who = context.autoscaler.title
        summary = f"{who} has not renewed its Lease or run a loop for {span(self.duration)}{since}."
        if self.is_pod_running:
            summary += " Its pod still shows as Running."
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the files were saved at one time."
        return summary

    def repairs(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(f"Restart {context.autoscaler.name}.", "now", command=context.autoscaler.restart())
        if not context.autoscaler.is_karpenter:
            yield Advice("Give the autoscaler a liveness probe on /health-check, and a second replica on another node.")
        else:
            yield Advice("Run two replicas of Karpenter, on nodes that it does not manage, with a probe on /healthz.")
        yield check(f"Read {context.autoscaler.name}'s last log lines.", context.autoscaler.log("--tail=50"))


def _previous_log(context: WordingContext) -> Advice:
    return check("Read the log of the container that exited.", context.autoscaler.log("--previous", "--tail=50"))


class StatusWritten(Observation, frozen=True):
    is_initializing: bool = False

    def text(self, context: WordingContext) -> str:
        return "The status still says Initializing" if self.is_initializing else "The status was last written"


class LeaseRenewed(Observation, frozen=True):
    lease: str

    def text(self, context: WordingContext) -> str:
        return f"Lease {self.lease} was last renewed"


class NoReplica(Observation, frozen=True):
    controller: str
    wanted: int | None

    def text(self, context: WordingContext) -> str:
        return f"{self.controller} has replicas: 0" if self.wanted == 0 else f"No pod of {self.controller} was listed"


class ContainerStopped(Observation, frozen=True):
    pod: str
    reason: str | None
    restarts: int
    exit_reason: str

    def text(self, context: WordingContext) -> str:
        ended = f", last terminated with {self.exit_reason}" if self.exit_reason else ""
        return f"{self.pod}: {self.reason or 'not running'}, restartCount {self.restarts}{ended}"
