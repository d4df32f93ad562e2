from collections.abc import Iterable, Iterator
from typing import NamedTuple

from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.headroom import UNTIL_PODS_END, LimitRerun
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext

LIMIT_FLAGS = {"node": "max-nodes-total", "cpu": "cores-total", "memory": "memory-total", "gpu": "gpu-total"}
"""By the word in the autoscaler's reason."""


def limit_flags(reasons: Iterable[str]) -> tuple[str, ...]:
    """Those that the autoscaler's reasons for skipping groups name, or else all."""
    said = " ".join(reasons).lower()
    return tuple(flag for word, flag in LIMIT_FLAGS.items() if word in said) or tuple(LIMIT_FLAGS.values())


class ClusterLimit(NamedTuple):
    """The fields of the simulator's Limit: `ClusterLimit(*limit)`."""

    flag: str
    unit: str
    most: int
    used: float
    each: float
    """What one more node takes."""
    prefix: str = ""
    """What stands before the maximum in the flag's value."""


class ClusterLimitReached(Detection, frozen=True, kw_only=True):
    cause = Cause.CLUSTER_LIMIT_REACHED
    docs = Docs(
        meaning="The cluster is at its limit of nodes, cores, memory or GPUs.",
        confirm="Compare the cluster's size with `--max-nodes-total`, `--cores-total`, `--memory-total` and "
        "`--gpu-total`.",
        fix="Raise that flag.",
    )

    subject: str = "cluster"
    limit: ClusterLimit | None = None
    flags: tuple[str, ...] = tuple(LIMIT_FLAGS.values())
    """Those that may be the one, when `limit` is unknown."""
    groups: tuple[str, ...] = ()
    """Those that the pod is known to fit."""
    raised: int | None = None
    """The limit that would be enough."""
    growth: LimitRerun = LimitRerun()

    def summary(self, context: WordingContext) -> str:
        start = f"The pod fits {context.names(self.groups)}, but" if self.groups else "No node can be added:"
        if (limit := self.limit) is None:
            return f"{start} the cluster is at the limit that {self._flags} sets."
        unit = limit.unit.removesuffix("s") if round(limit.used) == 1 else limit.unit
        more = "" if limit.used >= limit.most else f" One more node would add {limit.each:,.0f}."
        return f"{start} the cluster has {limit.used:,.0f} {unit} and {self._flags} allows {limit.most:,}.{more}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.limit and self.raised:
            summary = f"Start the autoscaler with {self._flags}={self.limit.prefix}{self.raised}.{self.growth.note}"
        else:
            summary = f"Raise the autoscaler's {self._flags}."
        hidden = "Raise the cluster's resource limits in the platform's autoscaling settings."
        yield Advice(
            summary,
            "now",
            command=context.autoscaler.edit(),
            nodes=self.growth.nodes,
            flags=self._flag_names,
            without_flags=hidden,
        )
        if context.is_partial and not self.groups:
            yield rerun_check("A re-run shows whether the pod would then fit.")

    def waiting(self, context: WordingContext) -> Waiting:
        return UNTIL_PODS_END

    @property
    def _flags(self) -> str:
        return " or ".join(f"--{flag}" for flag in self._flag_names)

    @property
    def _flag_names(self) -> tuple[str, ...]:
        return (self.limit.flag,) if self.limit else self.flags
