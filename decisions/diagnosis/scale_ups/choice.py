"""The options of a scale-up, why this one won, and which groups took no share."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.expanders import expander_names, priority, waste
from decisions.cluster_autoscaler.simulator.scale_up import ScaleUpPlan
from decisions.diagnosis.analysis import ExpansionOption, LeftOut, ScaleUp
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.words import listed

_BEFORE_THE_PLAN = timedelta(seconds=5)
_MOST_SHOWN = 12


class PlanMessages(Struct, frozen=True):
    """The log lines that led to a plan."""

    winner: str | None
    nodes: int | None
    wastes: dict[str, float]
    highest: frozenset[str]
    """The groups that the priority expander kept."""


def plan_messages(
    context: AnalysisContext, scale_up: TrackedScaleUp, previous: datetime | None, names: Mapping[str, str]
) -> PlanMessages:
    """`previous` is when the scale-up before it was planned."""
    start = max(filter(None, (scale_up.at - _BEFORE_THE_PLAN, previous)))

    def lines(kind: Kind) -> dict[str, Message]:
        return {
            names.get(short_name(message.group), message.group): message
            for message in context.autoscaler.of_kind(kind)
            if scale_up.logged and message.group and message.at and start < message.at <= scale_up.at
        }

    winner = next(reversed(lines(Kind.BEST_OPTION)), None)
    estimated = lines(Kind.ESTIMATED).get(winner or "")
    wastes = {name: message.value for name, message in lines(Kind.WASTE).items() if message.value is not None}
    return PlanMessages(winner, estimated.count if estimated else None, wastes, frozenset(lines(Kind.PRIORITY_CHOSEN)))


def with_logged_choice(report: ScaleUp, context: AnalysisContext, logged: PlanMessages) -> ScaleUp:
    """Adds the options from the log, for a scale-up that has not been re-run."""
    options = [
        ExpansionOption(
            group=name,
            nodes=logged.nodes if name == logged.winner else None,
            waste=logged.wastes.get(name),
            chosen=name == logged.winner,
        )
        for name in {*logged.wastes, *logged.highest, *filter(None, [logged.winner])}
    ]
    return replace(report, expander=_expander(context.simulation), options=_shown(options), choice=_why_by_log(logged))


def with_choice(report: ScaleUp, decision: ScaleUpPlan, simulation: SimulatedCluster, logged: PlanMessages) -> ScaleUp:
    winner = decision.chosen.group.name
    is_ranked = "priority" in expander_names(simulation)
    options = [
        ExpansionOption(
            group=option.group.name,
            nodes=option.estimate.nodes,
            pods=option.estimate.pods,
            waste=logged.wastes.get(option.group.name, round(waste(option, simulation) / 2, 4)),
            priority=priority(option.group.name, simulation) if is_ranked else None,
            chosen=option is decision.chosen,
        )
        for option in decision.options
    ]
    return replace(
        report,
        options=_shown(options),
        choice=_why_by_log(logged) or _why_by_rerun(winner, decision, simulation),
        left_out=_left_out(report, decision),
    )


def _expander(simulation: SimulatedCluster) -> str | None:
    return ",".join(expander_names(simulation)) if simulation.flags.known else None


def _shown(options: list[ExpansionOption]) -> tuple[ExpansionOption, ...]:
    return tuple(sorted(options, key=lambda option: (not option.chosen, option.waste or 0, option.group))[:_MOST_SHOWN])


def _why_by_log(logged: PlanMessages) -> str | None:
    if logged.winner is None:
        return None
    reasons, tied, measure = [], 1, ""
    if logged.winner in logged.highest:
        reasons.append("has the highest priority")
        tied, measure = len(logged.highest), "priority"
    if logged.winner in logged.wastes and len(logged.wastes) > 1:
        own = logged.wastes[logged.winner]
        tied, measure = list(logged.wastes.values()).count(own), "least-waste"
        reasons.append(f"leaves the least CPU and memory unused ({own:.0%}, least-waste)")
    if not reasons:
        return None
    among = f", and was picked from {tied} options that tie on {measure}" if tied > 1 else ""
    return f"{logged.winner} {' and '.join(reasons)}{among}."


def _why_by_rerun(winner: str, decision: ScaleUpPlan, simulation: SimulatedCluster) -> str:
    tied = [option.group.name for option in decision.choice.tied]
    if len(decision.options) > 1 and not simulation.flags.known:
        return f"{winner} was one of {len(decision.options)} options in the re-run. The expander is not known."
    if winner not in tied:
        return f"{winner} was chosen, although the re-run's expander prefers {listed(tied)}."
    return f"{winner} was chosen: by the re-run, {decision.choice.why}."


def _left_out(report: ScaleUp, decision: ScaleUpPlan) -> tuple[LeftOut, ...]:
    """Groups that could have taken the pods come first, then those that differ least."""
    options = {option.group.name for option in decision.options}
    reasons = {name: why for name, why in decision.left_out().items() if name not in report.plan}
    ranked = sorted(reasons, key=lambda name: (name not in options, len(reasons[name]), name))
    return tuple(LeftOut(group=name, reason="; ".join(reasons[name])) for name in ranked[:_MOST_SHOWN])
