"""The parts of `explain`'s text that only Karpenter has."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dashboard.cli.terminal import rest_line, wrapped
from decisions.diagnosis.analysis import Analysis, Launch, Workload
from decisions.diagnosis.pool_use import pool_use
from decisions.diagnosis.words import counted, hourly_price


def pool_lines(analysis: Analysis, most: int) -> Iterator[str]:
    """Those nearest to a limit first."""
    pools = [(group, pool_use(group.limits, group.usage)) for group in analysis.groups if group.kind == "NodePool"]
    for pool, uses in sorted(pools, key=lambda pair: -(pair[1][0].share or 0))[:most]:
        known = [str(use) for use in uses if use.used is not None or use.limit is not None]
        nodes = [] if pool.ready is None else [counted(pool.ready, "ready node")]
        yield from wrapped(f"{pool.name}: {', '.join([*nodes, *known]) or 'usage unknown'}", "- ")
    yield from rest_line(len(pools) - most, "NodePool")


def narrowing(workload: Workload) -> str:
    """What removed the instance types of the nearest NodePool, where none is left."""
    steps = next((fit.instance_types for fit in workload.groups if fit.name == workload.nearest_group), ())
    if not steps or steps[-1].left:
        return ""
    removals = "; ".join(f"{step.requirement} ({step.by}) removes {step.removed:,}" for step in steps)
    return f"Of {steps[0].removed + steps[0].left:,} for {workload.nearest_group}, none is left: {removals}."


def launch_lines(launches: Sequence[Launch], most: int) -> Iterator[str]:
    for launch in launches[:most]:
        yield from wrapped(f"{launch.claim}: {_launch(launch)}", "  ", "    ")
    if launches[most:]:
        yield f"  ... and {counted(len(launches) - most, 'more NodeClaim')}."


def _launch(launch: Launch) -> str:
    end = launch.outcome if launch.seconds_to_ready is None else f"ready in {launch.seconds_to_ready:,} s"
    if launch.instance_type is None:
        return f"no instance known, {end}"
    price = "price unknown" if launch.hourly is None else f"{hourly_price(launch.hourly, launch.currency)} an hour"
    if launch.is_dearer:
        price += f" (the cheapest allowed was {hourly_price(launch.cheapest_hourly, launch.currency)})"
    return ", ".join(filter(None, (launch.instance_type, launch.zone, launch.capacity_type, price, end)))


def disruption_lines(analysis: Analysis) -> Iterator[str]:
    counts = Counter((down.reason, down.group) for down in analysis.scale_downs if down.reason)
    for (reason, pool), nodes in counts.most_common():
        yield from wrapped(f"{reason}: {counted(nodes, 'node')}{f' of {pool}' if pool else ''}", "- ")
