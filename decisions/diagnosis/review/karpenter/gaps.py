"""What the evidence lacks about Karpenter, and how to get it."""

from collections.abc import Iterator

from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.changes.pool_patches import class_resource
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.inferred.paste import PasteReading
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode, error_gaps, too_many_workloads
from decisions.diagnosis.words import counted, listed
from decisions.karpenter.installation import Hidden
from decisions.karpenter.metrics import LONGEST_METRICS
from decisions.providers import of_node_classes

_FIND_CONTROLLER = "kubectl get deployments,pods -A -l app.kubernetes.io/name=karpenter -o json"


def karpenter_gaps(context: KarpenterContext) -> list[GapDetail]:
    gaps = [*_log_gaps(context), *(_controller_gaps(context) if context.pools else ()), *_catalogue_gaps(context)]
    return [gap.detail(context.shared.options.kube_context) for gap in gaps]


def _log_gaps(context: KarpenterContext) -> Iterator[EvidenceGap]:
    installation, frame = context.karpenter.installation, context.shared.frame
    if context.karpenter.log is not None or frame.has_log_gap("karpenter"):
        return
    if installation.is_hidden:
        how = (
            "Turn on its compute logs"
            if installation.hidden is Hidden.AUTO_MODE
            else "Export the karpenter-events category"
        )
        text = f"No log of Karpenter: {installation.hidden} hides it, so errors are known from events alone. {how}"
        yield EvidenceGap(GapCode.LOG, f"{text} to read it")
    else:
        text = "No log of Karpenter, so errors are known only from events, which are cut and delayed"
        yield EvidenceGap(GapCode.LOG, text, context.wording.autoscaler.log())


def _controller_gaps(context: KarpenterContext) -> Iterator[EvidenceGap]:
    installation, features = context.karpenter.installation, context.karpenter.settings.features
    version, modelled = installation.version, features.version
    assumed = f"so the rules of {modelled} and the default settings are assumed"
    if installation.is_hidden:
        yield EvidenceGap(GapCode.VERSION, f"{installation.hidden} hides Karpenter's version and settings, {assumed}")
    elif installation.given is None and version is None:
        yield EvidenceGap(GapCode.VERSION, f"Karpenter's controller was not found, {assumed}", _FIND_CONTROLLER)
    elif version is None:
        text = f"Karpenter's version is unknown, so the rules of {modelled} are assumed. Its metrics would tell"
        yield EvidenceGap(GapCode.VERSION, text)
    elif version[:2] != (1, features.minor):
        yield EvidenceGap(GapCode.VERSION, f"Karpenter {version} is not modelled, so the rules of {modelled} are used")
    if context.karpenter.settings.has_overlays:
        text = "The NodeOverlay feature gate is on, but NodeOverlays are not modelled"
        yield EvidenceGap(
            GapCode.KARPENTER, f"{text}. Compare their prices and resources", "kubectl get nodeoverlays -o yaml"
        )
    if version and installation.given is None and not installation.is_hidden:
        yield EvidenceGap(
            GapCode.FLAGS, "Karpenter's settings are unknown, so its defaults are assumed", _FIND_CONTROLLER
        )


def _catalogue_gaps(context: KarpenterContext) -> Iterator[EvidenceGap]:
    if not context.pools:
        return
    references = [pool.spec.template.spec.node_class_ref for pool in context.pools.values()]
    kinds, catalogues = (
        {one.kind for one in references if one.kind},
        list(map(context.catalogue_of, context.pools.values())),
    )
    if unread := sorted(kinds - context.cluster.listed):
        text = f"No {listed(unread)} was read, so subnets, disks and kubelet settings are assumed"
        yield EvidenceGap(GapCode.KARPENTER, text, f"kubectl get {','.join(map(class_resource, unread))} -o json")
    if context.karpenter.measured.is_too_long:
        text = f"Karpenter's metrics are longer than {LONGEST_METRICS >> 20} MiB, and were not read"
        yield EvidenceGap(
            GapCode.INSTANCE_TYPES, f"{text}. Keep only the lines that begin with karpenter_cloudprovider"
        )
    listing, is_hidden = of_node_classes(*kinds).instance_type_listing, context.karpenter.installation.is_hidden
    metrics = "" if is_hidden or listing is None else "let Whyscale read Karpenter's metrics, or "
    if listing is None or not context.catalogues.has_every_type:
        known = len({one.name for catalogue in catalogues for one in catalogue.types})
        text = f"it has the {counted(known, 'instance type')} that NodeClaims, nodes and NodePools name"
        text = f"The catalogue is partial: {text if known else 'no NodeClaim, node or NodePool names an instance type'}"
        if listing is None:
            yield EvidenceGap(
                GapCode.INSTANCE_TYPES, f"{text}. Name more sizes in a NodePool's requirements to add them"
            )
        else:
            text += f". For all of them, {metrics}give Whyscale AWS's list"
            yield EvidenceGap(GapCode.INSTANCE_TYPES, text, listing)
    if not any(catalogue.has_prices for catalogue in catalogues) and not context.shared.prices.instance_types:
        text = "No prices, so costs are unknown and consolidation is not re-run by price"
        yield EvidenceGap(GapCode.PRICES, f"{text}. To get them, {metrics}list `prices` in the configuration file")


def paste_gaps(paste: PasteReading) -> list[GapDetail]:
    texts = [" ".join(evidence.text.split()).rstrip(".") for evidence in quoted(paste.errors)]
    unquoted = [f"No verdict quotes this error in Karpenter's log: {text}" for text in texts]
    return [gap.detail() for gap in (*error_gaps(unquoted, "Karpenter's log"), *too_many_workloads(paste.workloads))]
