"""What the cloud providers' own code logs, in the notation of `patterns`."""

from decisions.cluster_autoscaler.messages.types import Block, Kind, MessagePattern

_ANY: tuple[MessagePattern, ...] = (
    (Kind.CLOUD_FAILED, "Failed to create {} manager: {detail}"),
    (Kind.CLOUD_FAILED, "Failed to create {} cloud provider: {detail}"),
    (Kind.CLOUD_FAILED, "failed to create {} cloud provider: {detail}"),
    (Kind.CLOUD_FAILED, "Couldn't open cloud provider configuration {detail}"),
    (Kind.CLOUD_FAILED, "Couldn't read config: {detail}"),
)

_AWS: tuple[MessagePattern, ...] = (
    (Kind.CLOUD_FAILED, "Failed to create AWS SDK Provider: {detail}"),
    (Kind.CLOUD_FAILED, "Unable to load default aws config: {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Failed to query the managed nodegroup {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Failed to query instance requirements for ASG {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Failed to fully populate ASG->instanceType mapping: {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Failed to parse resource quanitity {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Could not fetch {} launch configuration for ASG {detail}"),
    (Kind.ROUTINE, "Using static EC2 Instance Types"),
)

_GCE: tuple[MessagePattern, ...] = (
    (Kind.CLOUD_FAILED, "Failed to fetch MIGs: {detail}"),
    (Kind.TEMPLATE_MISSING, "Can't build node from template for {group}, won't be able to scale from 0: {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "could not extract kube-reserved from kubeEnv {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "could not fetch extended resources from instance template: {detail}"),
    (Kind.SCALE_UP_FAILED, "Spotted following instance creation error codes: {detail}"),
    (Kind.ROUTINE, "Pricing information not found for"),
)

# The words of the Google Cloud console for GKE's visibility events.
_BLOCKING = "Pod is blocking scale down because {...}"
_GKE_CONSOLE: tuple[MessagePattern, ...] = (
    (Kind.BLOCKED_BY_POD, _BLOCKING + "kube-system", Block.KUBE_SYSTEM),
    (Kind.BLOCKED_BY_POD, _BLOCKING + "local storage", Block.LOCAL_STORAGE),
    (Kind.BLOCKED_BY_POD, _BLOCKING + "not backed by a controller", Block.NOT_REPLICATED),
    (Kind.BLOCKED_BY_POD, _BLOCKING + "safe to evict", Block.NOT_SAFE_TO_EVICT),
    (Kind.BLOCKED_BY_POD, _BLOCKING + "Disruption", Block.DISRUPTION_BUDGET),
    (Kind.BLOCKED_BY_POD, _BLOCKING + "its controller", Block.CONTROLLER_MISSING),
    (Kind.BLOCKED_BY_POD, "Pod is blocking scale down because {detail}", Block.OTHER),
    (Kind.SCALE_UP_FAILED, "Can't scale up due to exceeded quota"),
)

_AZURE: tuple[MessagePattern, ...] = (
    (Kind.CLOUD_FAILED, "Failed to regenerate Azure cache: {detail}"),
    (Kind.CLOUD_FAILED, "Failed to fetch autodiscovered nodegroups: {detail}"),
    (Kind.SCALE_UP_FAILED, "Failed to increase capacity for scale set {group} to {}: {detail}"),
    (Kind.SCALE_UP_FAILED, "Failed to scale up agentpool {group} in cluster {...}with error: {detail}"),
    (Kind.SCALE_UP_FAILED, "AtomicIncreaseSize: VMSS {group} capacity update failed during polling: {detail}"),
    (Kind.TEMPLATE_INCOMPLETE, "Dynamically fetching of instance information from SKU api failed {detail}"),
    (Kind.ERROR, "ignoring vmss {detail}"),
    (Kind.ROUTINE, "No VM SKU info loaded"),
)

_CLUSTER_API: tuple[MessagePattern, ...] = (
    (Kind.CLOUD_FAILED, "cannot build {} cluster config: {detail}"),
    (Kind.CLOUD_FAILED, "could not generate dynamic client for config: {detail}"),
    (Kind.CLOUD_FAILED, "error getting node groups: {detail}"),
)

_HETZNER: tuple[MessagePattern, ...] = (
    (Kind.BAD_FLAG, "Failed to parse pool spec {detail}"),
    (Kind.CLOUD_FAILED, "No cluster config present {detail}"),
    (Kind.CLOUD_FAILED, "No node config present for {detail}"),
    (Kind.CLOUD_FAILED, "The requested placement group {detail}"),
    (Kind.CLOUD_FAILED, "Failed to get servers for for node pool {} error: {detail}"),
    (Kind.SCALE_UP_FAILED, "failed to create error: {detail}"),
    (Kind.GROUP_SIZES, "Set node group {group} size from {} to {count}, expected delta"),
    (Kind.ROUTINE, "Fetching {...} from Hetzner API"),
)

PROVIDER_PATTERNS = (*_ANY, *_AWS, *_GCE, *_GKE_CONSOLE, *_AZURE, *_CLUSTER_API, *_HETZNER)
