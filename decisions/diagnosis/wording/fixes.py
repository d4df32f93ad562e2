"""Turns advice into a Fix: its command, its patch, and whether a re-run verifies it."""

from collections.abc import Iterable, Sequence

from decisions.diagnosis.changes.actions import (
    Action,
    AddGroup,
    Declare,
    ManageGroup,
    PatchPod,
    PatchPool,
    RaiseMaximum,
    RaiseTarget,
    ResizeDisk,
)
from decisions.diagnosis.changes.pod_patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.changes.pool_patches import pool_command
from decisions.diagnosis.detection import Advice, Rerun, Verification
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.wording.fix_notes import for_platform, notes_on, only_for_now
from decisions.diagnosis.wording.fix_rule import FixRating, check_of
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, describe_failure

_KEEPS_OLD_PODS = ("StatefulSet", "CronJob", "ReplicaSet", "ReplicationController")


def allowed(advice: Iterable[Advice], context: WordingContext) -> list[Advice]:
    """Without what the rule or the platform refuses, and with last resorts after the other changes."""
    judged = [(check_of(one.action, context).rating, one) for one in for_platform(advice, context)]
    return [one for rating, one in sorted(judged, key=lambda pair: pair[0]) if rating is not FixRating.REFUSED]


def is_sound(advice: Advice, context: WordingContext) -> bool:
    return check_of(advice.action, context).rating is FixRating.SOUND


def fix_of(advice: Advice, rerun: Rerun | None, context: WordingContext) -> Fix:
    checked = check_of(advice.action, context)
    if checked.rating is not FixRating.SOUND:
        return _fix([advice], f"{advice.summary} {checked.reason}", Verification(), context)
    result = (
        rerun([step.action for step in _in_full([advice]) if step.action])
        if rerun and advice.action and advice.nodes is None
        else None
    )
    return _fix([advice], advice.summary, result or Verification(advice.nodes), context)


def combined_fix(steps: Sequence[Advice], rerun: Rerun, context: WordingContext) -> Fix | None:
    """Several changes as one fix. None unless all are sound, and the re-run can apply them in order."""
    if adding := [step for step in steps if isinstance(step.action, AddGroup)]:
        # The pods go to the new group, so the old one may stay full.
        steps = [step for step in steps if not isinstance(step.action, RaiseMaximum)]
    every = _in_full(steps)
    actions = [step.action for step in every if step.action and is_sound(step, context)]
    result = rerun(actions) if len(actions) == len(every) else None
    if result is None:
        return None
    repeats = [step for step in adding[1:] if step.for_same_group]
    sentences = [step.for_same_group if step in repeats else step.summary for step in steps]
    if (changes := len(steps) - len(repeats)) > 1:
        sentences.insert(0, f"Make {counted(changes, 'change')} together.")
    return _fix(steps, " ".join(sentences), result, context)


def _in_full(steps: Sequence[Advice]) -> list[Advice]:
    """A new NodePool's toleration becomes a step of its own. The NodePool's step has the words for both."""
    every = []
    for step in steps:
        every.append(step)
        if isinstance(step.action, PatchPool) and step.action.pod_patch:
            every.append(Advice("", step.when, step.action.pod_patch))
    return every


def _fix(steps: Sequence[Advice], summary: str, result: Verification, context: WordingContext) -> Fix:
    pod, nodes, steps = context.pod, result.nodes, _in_full(steps)
    commands = [step.command or _command(step.action, context) for step in steps]
    change = _as_one([step.action for step in steps if isinstance(step.action, PatchPod)])
    patch = patch_for(pod.kind, change.before, change.after, pod.definition) if change else None
    if patch:
        commands.append(patch_command(pod.kind, pod.namespace, pod.workload, patch))
        summary += _after_the_patch(pod.kind, result)
    if result.real_node_failure and nodes != 0:
        nodes = None
        summary += f" The group's real nodes will still refuse the pod: {describe_failure(result.real_node_failure)}."
    notes = [note for step in steps for note in notes_on(step, context)]
    if any(commands):
        notes += filter(None, (only_for_now(step, context) for step in steps))
    return Fix(
        summary=" ".join([summary, *dict.fromkeys(notes)]),
        verified=nodes is not None,
        nodes=nodes,
        when=steps[0].when,
        command=" && ".join(filter(None, commands)) or None,
        patch=as_yaml(patch) if patch else steps[0].patch,
    )


def _as_one(patches: Sequence[PatchPod]) -> PatchPod | None:
    if not patches:
        return None
    spec = patches[0].before
    for patch in patches:
        spec = patch.applied_to(spec) or spec
    return PatchPod(patches[0].before, spec)


def _command(action: Action | None, context: WordingContext) -> str | None:
    provider = context.provider
    match action:
        case PatchPool() | ResizeDisk():
            return pool_command(action)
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
