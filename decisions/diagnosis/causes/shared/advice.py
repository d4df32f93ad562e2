"""Advice that many causes give."""

from decisions.diagnosis.changes.actions import RaiseTarget
from decisions.diagnosis.detection import Advice, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import WHOLE_CLUSTER

FEWER_CALLS = Advice(
    "Find what else calls the cloud's API in this account, and raise --scan-interval.",
    flags=("scan-interval",),
    without_flags="Find what else calls the cloud's API in this account.",
)
SAME_EVERY_LOOP = Waiting(helps=False, summary="The autoscaler gives the same answer each time it tries.")


def rerun_check(summary: str) -> Advice:
    """For a verdict that was not simulated."""
    return check(f"{summary} Give Whyscale this command's output as well.", WHOLE_CLUSTER)


def groups_check(context: WordingContext, group: str = "") -> Advice:
    command = context.provider.describe(context.group(group)) or context.autoscaler.status()
    return check(f"See how {context.name(group) if group else 'each node group'} is set up.", command)


def failures_check(context: WordingContext, group: str) -> Advice:
    """The command whose output says why the group's instances did not start."""
    if command := context.provider.launch_failures(context.group(group)):
        return check("Read the cloud's own record of the launches.", command)
    return check("Read why the scale-up failed in the autoscaler's log.", context.autoscaler.log())


def add_node(context: WordingContext, group: str, why: str = "") -> Advice:
    name = context.name_in_fix(group)
    return Advice(f"Add a node to {name} by hand. {why}".strip(), "now", RaiseTarget(group))
