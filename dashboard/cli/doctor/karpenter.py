"""Checks what Whyscale can see of Karpenter."""

from collections.abc import Iterator

from dashboard.cli.doctor.check import Check, Result, check_of
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import KarpenterContext, karpenter_context
from decisions.diagnosis.detect.karpenter.health import controller_fault
from decisions.diagnosis.wording.verdicts import verdict_of
from decisions.karpenter.installation import find_karpenter


def check_karpenter(shared: AnalysisContext) -> Iterator[Check]:
    context = karpenter_context(shared)
    if context is None:
        return
    yield _controller(context)
    if shared.frame.karpenter_log is not None:
        yield Check(Result.OK, "log", "Karpenter's is read.")
    if "NodePool" in context.cluster.listed:
        yield _pools(context)


def _controller(context: KarpenterContext) -> Check:
    if fault := controller_fault(context):
        return check_of(Result.FAIL, "Karpenter", verdict_of(fault, context.wording))
    found = find_karpenter(context.cluster)
    if found.is_hidden:
        return Check(Result.OK, "Karpenter", f"{found.hidden} manages it, so only objects and events are read.")
    if not found.replicas.pods:
        return Check(Result.WARN, "Karpenter", "Its controller was not found, so default settings are assumed.")
    where = found.replicas.pods[0].key
    if found.version is None:
        return Check(Result.WARN, "Karpenter", f"It runs in {where}, whose image and labels do not show its version.")
    return Check(Result.OK, "Karpenter", f"Version {found.version}, in {where}.")


def _pools(context: KarpenterContext) -> Check:
    pools = context.pools
    if not pools:
        return Check(Result.WARN, "NodePools", "There are none, so Karpenter launches no node.")
    partial = sum(not context.catalogue_of(pool).is_whole for pool in pools.values())
    if not partial:
        return Check(Result.OK, "NodePools", f"Read, with their instance types: {len(pools)}.")
    fix = "Give Whyscale AWS access, or Karpenter's metrics with --metrics."
    if all(kind == "AKSNodeClass" for kind, _ in context.classes) and context.classes:
        fix = "On Azure, Whyscale knows the types that NodeClaims and nodes show."
    return Check(Result.WARN, "NodePools", f"Not all instance types are known for {partial} of {len(pools)}. {fix}")
