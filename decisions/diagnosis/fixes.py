"""Turns advice into a Fix: its command, its patch, and whether a re-run verifies it."""

from collections.abc import Sequence

from decisions.diagnosis.actions import Action, Declare, ManageGroup, PatchPod, RaiseMaximum, RaiseTarget
from decisions.diagnosis.detection import Advice, Rerun, Verification
from decisions.diagnosis.patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, describe_failure

_KEEPS_OLD_PODS = ("StatefulSet", "CronJob", "ReplicaSet", "ReplicationController")


def fix_of(advice: Advice, rerun: Rerun | None, context: WordingContext) -> Fix:
    result = rerun([advice.action]) if rerun and advice.action and advice.nodes is None else None
    return _fix([advice], advice.summary, result or Verification(advice.nodes), context)


def combined_fix(steps: Sequence[Advice], rerun: Rerun, context: WordingContext) -> Fix | None:
    """Several changes as one fix. None unless the re-run can apply them all, in order."""
    actions = [step.action for step in steps if step.action]
    result = rerun(actions) if len(actions) == len(steps) else None
    if result is None:
        return None
    summary = " ".join([f"Make {counted(len(steps), 'change')} together.", *(step.summary for step in steps)])
    return _fix(steps, summary, result, context)


def _fix(steps: Sequence[Advice], summary: str, result: Verification, context: WordingContext) -> Fix:
    pod, nodes = context.pod, result.nodes
    commands = [step.command or _command(step.action, context) for step in steps]
    patches = [step.action for step in steps if isinstance(step.action, PatchPod)]
    patch = patch_for(pod.kind, patches[0].before, patches[-1].after) if patches else None
    if patch:
        commands.append(patch_command(pod.kind, pod.namespace, pod.workload, patch))
        summary += _after_the_patch(pod.kind, result)
    if result.real_node_failure and nodes != 0:
        nodes = None
        summary += f" The group's real nodes will still refuse the pod: {describe_failure(result.real_node_failure)}."
    return Fix(
        summary=summary,
        verified=nodes is not None,
        nodes=nodes,
        when=steps[0].when,
        command=" && ".join(filter(None, commands)) or None,
        patch=as_yaml(patch) if patch else steps[0].patch,
    )


def _command(action: Action | None, context: WordingContext) -> str | None:
    provider = context.provider
    match action:
        case Declare(name, declaration):
            return provider.declare(context.group(name), declaration)
        case ManageGroup(name, tags):
            return provider.manage(context.group(name), tags)
        case RaiseMaximum(maxima):
            return provider.raise_maxima([(context.group(name), most) for name, most in maxima.items()])
        case RaiseTarget(name, int(target)):
            return provider.raise_target(context.group(name), target)
        case RaiseTarget(name):
            group = context.group(name)
            # Without the present target, the command could lower it and end nodes.
            if group.target is not None and (group.max is None or group.target < group.max):
                return provider.raise_target(group, group.target + 1)
    return None


def _after_the_patch(kind: str, result: Verification) -> str:
    """What the patch alone does not do."""
    if kind in ("Job", "Pod"):
        return f" A {kind} cannot be changed in place, so create it again."
    note = ""
    if kind in _KEEPS_OLD_PODS:
        note = f" Then delete the pending {'Job' if kind == 'CronJob' else 'pod'}, which keeps the old settings."
    if result.old_replicas_repel:
        note += " Running replicas keep the old rule. If the rollout stalls, delete them one by one."
    return note
