"""Turns a Detection into the Verdict that people read. Every verdict is worded here, once."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, replace

from decisions.diagnosis.analysis import Finding
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence, Fix, Verdict
from decisions.diagnosis.wording.fixes import allowed, combined_fix, fix_of, is_sound
from decisions.diagnosis.wording.kubectl import fixes_in_context
from decisions.diagnosis.wording_context import WordingContext

UNNAMED_POD = "a pod that the text does not name"
"""The subject of a finding that knows neither its pod nor its node group."""
_MOST_OTHER_CAUSES = 2


def verdict_of(found: Detection, context: WordingContext) -> Verdict:
    context = _with_added_groups(found, context)
    others = (*found.then, *found.elsewhere)
    causes = (*found.related(), *(one.cause for one in others))
    waiting = next(filter(None, (caveat.waiting() for caveat in found.caveats)), None) or found.waiting(context)
    fixes = list(_fixes(found, context))
    return Verdict(
        cause=found.cause,
        certainty=found.certainty,
        summary=summary_of(found, context),
        subject=found.subject,
        display_subject=found.subject and context.name(found.subject),
        also=tuple(cause for cause in dict.fromkeys(causes) if cause is not found.cause),
        suspects=tuple(cause for cause in dict.fromkeys(found.suspects) if cause is not found.cause),
        evidence=tuple(replace(item, at=context.time(item.at)) for item in worded_evidence(found, context)),
        fixes=fixes_in_context(_with_one_check(fixes) if context.is_partial else fixes, context.kube_context),
        waiting=replace(waiting, until=context.time_ahead(waiting.until)),
        autoscaler="karpenter" if context.autoscaler.is_karpenter else "cluster-autoscaler",
    )


def finding_of(found: Detection, context: WordingContext, default_subject: str = "") -> Finding:
    verdict, subject = verdict_of(found, context), found.subject or default_subject
    verdict = replace(verdict, subject=subject, display_subject=verdict.display_subject or subject)
    return Finding(**asdict(verdict), at=context.time(found.at))


def summary_of(found: Detection, context: WordingContext) -> str:
    sentences = [found.summary(context)]
    if alike := [other.subject for other in found.elsewhere if other.cause is found.cause]:
        sentences.append(f"The same is true of {context.names(alike)}.")
    sentences += [f"Also: {summary_of(other, context)}" for other in _other_causes(found)[-_MOST_OTHER_CAUSES:]]
    sentences += [f"Then: {summary_of(later, context)}" for later in found.then]
    return " ".join([*sentences, *(caveat.sentence(context) for caveat in found.caveats)])


def worded_evidence(found: Detection, context: WordingContext) -> Iterator[Evidence]:
    for one in found.evidence:
        yield one if isinstance(one, Evidence) else Evidence(source=one.source, text=one.text(context), at=one.at)


def _with_added_groups(found: Detection, context: WordingContext) -> WordingContext:
    """A later cause may concern the group that an earlier fix adds, whose name exists only in the re-run."""
    later = (one for first in (found, *found.elsewhere) for one in first.then)
    groups = (one.group for one in later if isinstance(one, NoFit) and one.is_simulated)
    if context.autoscaler.is_karpenter or not (added := dict.fromkeys(groups, "the added node group")):
        return context
    return replace(context, display_names={**added, **context.display_names})


def _other_causes(found: Detection) -> list[Detection]:
    return [other for other in found.elsewhere if other.cause is not found.cause]


def _fixes(found: Detection, context: WordingContext) -> Iterator[Fix]:
    own = allowed(found.fixes(context), context)
    later = [advice for other in found.then for advice in allowed(other.fixes(context), context)[:1]]
    together = combined_fix([*own[:1], *later], found.rerun, context) if own and later and found.rerun else None
    if together:
        yield together
        own, later = own[1:], []
    yield from (fix_of(advice, found.rerun, context) for advice in own if is_sound(advice, context))
    # Alone, a later change gives the pod no node.
    yield from (replace(fix_of(advice, None, context), verified=False, nodes=None) for advice in later)
    for other in _other_causes(found):
        yield from (fix for fix in _fixes(other, context) if fix.verified)
    yield from (fix_of(advice, None, context) for advice in own if not is_sound(advice, context))
    for caveat in found.caveats:
        yield from (fix_of(advice, None, context) for advice in allowed(caveat.fixes(context), context))


def _with_one_check(fixes: Sequence[Fix]) -> list[Fix]:
    """Someone who pasted a few lines gets one command to run next."""
    first = next((fix for fix in fixes if fix.when == "check" and fix.command), None)
    return [fix for fix in fixes if fix is first or fix.when != "check" or not fix.command]
