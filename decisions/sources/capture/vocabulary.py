"""All that an anonymised capture may keep of a name or a sentence. What is not here is replaced."""

import re

from decisions.cluster_autoscaler.messages.patterns import PATTERNS
from decisions.providers import PROVIDERS
from decisions.sources.capture import karpenter_vocabulary as karpenter

# A label's name is kept only after one of these domains, since anyone can call a label `zone`.
_DOMAINS = """
    kubernetes.io beta.kubernetes.io failure-domain.beta.kubernetes.io topology.kubernetes.io node.kubernetes.io
    node-role.kubernetes.io node-restriction.kubernetes.io node.cloudprovider.kubernetes.io app.kubernetes.io
    apps.kubernetes.io batch.kubernetes.io statefulset.kubernetes.io pv.kubernetes.io volume.kubernetes.io
    volume.beta.kubernetes.io storageclass.kubernetes.io cluster-autoscaler.kubernetes.io
    ignore-taint.cluster-autoscaler.kubernetes.io startup-taint.cluster-autoscaler.kubernetes.io
    status-taint.cluster-autoscaler.kubernetes.io cluster.x-k8s.io kops.k8s.io k8s.io alpha.eksctl.io
    eks.amazonaws.com k8s.amazonaws.com vpc.amazonaws.com topology.k8s.aws topology.ebs.csi.aws.com ebs.csi.aws.com
    efs.csi.aws.com karpenter.sh cloud.google.com topology.gke.io pd.csi.storage.gke.io kubernetes.azure.com
    remediator.kubernetes.azure.com remediator.aks.microsoft.com topology.disk.csi.azure.com disk.csi.azure.com
    microsoft.com doks.digitalocean.com hcloud nvidia.com amd.com node.cilium.io resource.kubernetes.io
    habana.ai gpu.intel.com autoscaling.x-k8s.io
    capacity.cluster-autoscaler.kubernetes.io machine.openshift.io node.cluster.x-k8s.io topology.cluster.x-k8s.io
    rke.cattle.io
"""
_LABEL_NAMES = """
    gke-preemptible interruptible interruptible-instance spot-worker lifecycle priority
    arch os hostname zone zone-id region instance-type instance-id metadata.name name instance component cluster
    cluster-name cluster-namespace owner-name nodegroup nodegroup-name node-group node-pool nodepool instancegroup
    provisioner-name agentpool capacityType capacity-type compute-type accelerator eniConfig pod-eni gke-nodepool
    gke-accelerator gke-spot scalesetpriority impending-node-termination node-image-version fluentd-ds-ready
    consolidated-additional-properties control-plane master not-ready unreachable unschedulable uninitialized shutdown
    disk-pressure memory-pressure pid-pressure network-unavailable out-of-service agent-not-ready pod-name pod-index
    job-name job-completion-index controller-uid selected-node storage-class is-default-class bind-completed
    bound-by-controller provisioned-by migrated-to no-provisioner aws-ebs gce-pd azure-disk last-updated
    scale-down-disabled gpu directx gaudi xe pod-claim-name gke-gpu-dra-driver
    cpu memory ephemeral-disk maxPods gpu-type gpu-count labels taints machine vCPU
    memoryMb GPU deployment-name owned rke-machine-pool-name cluster-api-autoscaler-node-group-min-size
    cluster-api-autoscaler-node-group-max-size
"""
# Kept wherever they stand between two separators, so that names keep their relations to each other.
_PARTS = """
    node-lifecycle Ec2Spot CAPACITY_BLOCK
    kube-system kube-public kube-node-lease default default-scheduler system-node-critical system-cluster-critical
    cluster-autoscaler-priority-expander cluster-autoscaler-status cluster-autoscaler operator kube-proxy coredns
    aws-node template-node-for i-placeholder app k8s-app pod-template-hash pod-template-generation
    controller-revision-hash ephemeral-storage hugepages attachable-volumes linux windows amd64 arm64 true false owned
    on-completion metadata.name NoSchedule NoExecute PreferNoSchedule ToBeDeletedByClusterAutoscaler
    DeletionCandidateOfClusterAutoscaler CriticalAddonsOnly NodeWithImpairedVolumes aws gce azure asg tag eks eksctl gke
    aks grp vmss ip nodegroup NodeGroup cluster-name nodegroup-name KubernetesCluster agentpool accelerator lifecycle
    capacityType SPOT ON_DEMAND aksEngineVersion creationSource poolName resourceNameSuffix MachineDeployment MachineSet
    MachinePool virtualMachineScaleSets instanceGroups zones check-capacity best-effort-atomic-scale-up
    openshift-machine-api fleet nap hetzner rancher
"""
RESOURCES = ("cpu", "memory", "pods", "storage", "nodes")
"""Kept as the names of resources, though not as the name of a group."""
_DIRECTION = "(?:north|south)?(?:east|west|north|south|central)"
_TAGS = (
    rf"k8s\.io/cluster-autoscaler/node-template/resources/(?:{'|'.join(RESOURCES)})(?![\w./-])",
    r"k8s\.io/cluster-autoscaler/node-template/autoscaling-options/(?:scaledown|ignoredaemonsets)[a-z]{1,30}",
    r"k8s\.io/cluster-autoscaler/(?:enabled|node-template/(?:label|taint|resources))",
)
_PATTERNS = (
    r"(?:upcoming|estimator)-\d{1,4}",
    # Regions and zones of AWS, Google and Azure.
    rf"(?:us|eu|ap|sa|ca|me|af|il|mx|cn)(?:-gov)?-{_DIRECTION}-\d[a-z]?",
    rf"(?:us|europe|asia|australia|(?:north|south)america|me|africa)-{_DIRECTION}\d\d?",
    rf"{_DIRECTION}(?:us|europe|asia|india)\d?|(?:uk|japan|korea|canada|australia|france|sweden|brazil){_DIRECTION}",
    # Their instance types.
    r"[a-z]{1,3}\d[a-z]{0,4}(?:-flex)?\.(?:nano|micro|small|medium|large|\d{0,3}xlarge|metal)",
    r"[a-z]\d[a-z]?-(?:standard|highmem|highcpu|highgpu|micro|small|medium)",
    r"Standard_[A-Z]{1,3}\d{1,3}[a-z]{0,5}(?:_v\d)?",
    r"vmss[0-9a-z]{6}|v\d\.\d{1,3}\.\d{1,3}|\d{1,3}[KMG]i|\d{1,3}|[a-z]",
)
_PROSE = """
    Pod Node DaemonSet Deployment ReplicaSet ReplicationController StatefulSet Job CronJob ConfigMap
    PersistentVolumeClaim PersistentVolumeClaims PersistentVolume StorageClass PodDisruptionBudget Namespace Lease
    HorizontalPodAutoscaler ScaledObject LimitRange Container Rollout
    Ready PodScheduled DiskPressure MemoryPressure PIDPressure NetworkUnavailable Suspended KubeletReady KubeletNotReady
    NodeStatusUnknown Unschedulable SchedulingGated SchedulerError Normal Warning CrashLoopBackOff OOMKilled Completed
    Accepted Provisioned Failed BookingExpired CapacityRevoked CapacityIsNotFound PodResizePending PodResizeInProgress
    Infeasible Deferred cannot all
    ImagePullBackOff ErrImagePull ContainerCreating CreateContainerConfigError Scheduled FailedScheduling Preempted
    TriggeredScaleUp NotTriggerScaleUp ScaledUpGroup FailedToScaleUpGroup ScaleUpTimedOut ScaleUpFailed FailedScaleUp
    MaxNodesTotalReached ClusterUnhealthy DeleteUnregistered DeleteUnregisteredFailed ScaleDownEmpty ScaleDownFailed
    PriorityConfigMapInvalid PriorityConfigMapNotMatchedGroup PriorityConfigMapNoGroupMatched ProvisioningFailed
    Event v1.ObjectReference v1.Taint v1.Time v1 Kind Name UID APIVersion ResourceVersion FieldPath Key Value Effect
    TimeAdded nil string type reason reasons combined similar events Fast Detailed evaluation hinting assigned
    and an its became successful iteration Creating placeholder toBeDeleted/unschedulable schedule leases address
    cpu memory storage gpu random least-waste least-nodes most-pods price grpc clusterapi json text

    time UTC autoscalerStatus Running Initializing message clusterWide Cluster-wide nodeGroups health Healthy ScaleUp
    ScaleDown status nodeCounts registered total notStarted longNotStarted beingDeleted resourceUnready lastProbeTime
    lastTransitionTime cloudProviderTarget minSize maxSize backoffInfo errorCode errorMessage errorMessages errorClass
    InProgress NoActivity Needed NotNeeded CandidatesPresent NoCandidates null main autoscaling notReady timeout
    lastScaleDownDeleteTime lastScaleDownFailTime scaleDownForbidden isDeleteInProgress reschedule remove drain

    NodeResourcesFit NodeUnschedulable NodeName TaintToleration VolumeRestrictions NodeVolumeLimits EBSLimits VolumeZone
    VolumeBinding NodeAffinity NodePorts PodTopologySpread InterPodAffinity DynamicResources PreFilter predicateName
    predicateReasons debugInfo nodeTaints unexpectedError Insufficient many were match requested hostname had taint
    taints untolerated tolerate disk volume volumes zone affinity affinity/selector affinity/anti-affinity anti-affinity
    selector terms conflict rules satisfy free ports topology spread constraints missing required label unbound
    immediate persistent bind bound exceed pvc pv non-existent unavailable preemption helpful scheduling victims
    incoming eligible preemptionPolicy Never terminating nominated claims deallocate allocate resourceclaim plugin pass
    using same access mode ReadWriteOncePod one more or any anywhere did does could couldn matching passing waiting
    ephemeral non-daemonset non-pdb-assigned spec err statefulset labels allocatable capacity tolerance differ within

    AccessDenied AccessDeniedException UnauthorizedOperation WebIdentityErr NoCredentialProviders ExpiredToken
    InvalidClientTokenId InvalidIdentityToken AuthFailure MissingRegion Throttling ThrottlingException
    RequestLimitExceeded RequestError ValidationError InsufficientInstanceCapacity InsufficientFreeAddressesInSubnet
    VcpuLimitExceeded InstanceLimitExceeded MaxSpotInstanceCountExceeded SpotMaxPriceTooLow UnfulfillableCapacity
    Unsupported OutOfResource cloudProviderError apiCallError internalError transientError
    placeholder-cannot-be-fulfilled QUOTA_EXCEEDED RESOURCE_POOL_EXHAUSTED ZONE_RESOURCE_POOL_EXHAUSTED
    IP_SPACE_EXHAUSTED QuotaExceeded OperationNotAllowed SkuNotAvailable AllocationFailed ZonalAllocationFailed
    SetDesiredCapacity DescribeAutoScalingGroups DescribeLaunchTemplateVersions DescribeLaunchConfigurations
    DescribeInstanceTypes DescribeScalingActivities DescribeTags TerminateInstanceInAutoScalingGroup RunInstances
    AssumeRole AssumeRoleWithWebIdentity sts User authorized perform operation action identity-based policy allows
    explicit deny denied permission credentials retrieve valid providers chain security token included request invalid
    expired caused code id forbidden watch resource scope namespace Rate exceeded Launching Terminating launch Status
    Reason We You Your currently do sufficient Availability system working provisioning additional specifying choosing
    vCPU vCPUs bucket specified belongs current enough addresses subnet Spot On-Demand supported exist image AMI KMS
    state fulfil fulfill configuration change changing desired difference between actual started response increase
    unknown uses autodiscover panic runtime fatal pointer dereference out resources risk source errors unseen previously
    rateLimitExceeded TooManyRequests throttled LimitExceeded InsufficientFreeAddresses SubnetIsFull STOCKOUT
    InsufficientSubnetSize PublicIPCountLimitReached InsufficientHostCapacity InsufficientReservedInstanceCapacity
    capacity-not-available ReservationCapacityExceeded Overconstrained OverconstrainedAllocationRequest Unauthorized
    OverconstrainedZonalAllocationRequest SignatureDoesNotMatch cached AuthorizationFailed InvalidAuthenticationToken
    AADSTS invalid_client invalid_grant PERMISSIONS_ERROR PERMISSION_DENIED insufficientPermissions service account
    provisioning-state-failed large arn assumed-role googleapi regional approved cores ActivityId AutoScalingGroupName
    Cause Description StartTime EndTime Progress StatusCode StatusMessage
"""


def _any_of(*lists: str) -> str:
    return "|".join(map(re.escape, sorted(" ".join(lists).split(), key=len, reverse=True)))


_ANY_LABEL_NAME = _any_of(_LABEL_NAMES, karpenter.LABEL_NAMES)
_KEY = rf"(?<![.-])(?:{_any_of(_DOMAINS, karpenter.DOMAINS)})(?:/(?:{_ANY_LABEL_NAME})(?![\w.-]))?"
PUBLIC = "|".join((*_TAGS, _KEY, _any_of(_PARTS), *_PATTERNS, _any_of(karpenter.PARTS), *karpenter.PATTERNS))
"""A regular expression for the parts of a name that are kept."""

TOKEN = r"[^\W_](?:[\w./-]{0,2000}[^\W_])?"
_FIXED_TEXT = " ".join(re.sub(r"\{(?:\w*|\.\.\.)\}", " ", wording[1]) for wording in PATTERNS)
_CLOUD_ERRORS = " ".join(phrase for one in PROVIDERS for known in one.errors.values() for phrase in known)
PROSE = frozenset(re.findall(TOKEN, f"{_FIXED_TEXT} {_CLOUD_ERRORS} {_PROSE} {karpenter.PROSE}".lower()))
"""Whole words that are kept in a message, but not in a name. In lower case."""
