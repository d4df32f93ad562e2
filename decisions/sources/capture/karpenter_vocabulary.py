"""Karpenter's share of `vocabulary.py`."""

DOMAINS = "karpenter.k8s.aws karpenter.azure.com aws.amazon.com"
_INSTANCE_LABELS = """
    category generation family size capability-flex cpu memory cpu-manufacturer cpu-sustained-clock-speed-mhz hypervisor
    local-nvme ebs-bandwidth network-bandwidth encryption-in-transit-supported tenancy gpu-name gpu-manufacturer
    gpu-count gpu-memory accelerator-name accelerator-manufacturer accelerator-count pods
"""
_SKU_LABELS = """
    name family series version cpu memory gpu-name gpu-manufacturer gpu-count networking-accelerated
    storage-premium-capable storage-ephemeralos-maxsize
"""
LABEL_NAMES = f"""
    registered unregistered initialized disrupted do-not-disrupt do-not-sync-taints nodepool-hash nodepool-hash-version
    nodeclaim-termination-timestamp nodeclaim-min-values-relaxed termination ec2nodeclass aksnodeclass nodeclass version
    capacity-reservation-id capacity-reservation-type capacity-reservation-interruptible windows-build neuron neuroncore
    efa PrivateIPv4Address
    {" ".join(f"instance-{name}" for name in _INSTANCE_LABELS.split())}
    {" ".join(f"sku-{name}" for name in _SKU_LABELS.split())}
"""
# The values that Karpenter gives its own labels are compared with those that are derived from an instance type.
PARTS = """
    karpenter karpenter-leader-election karpenter-events eks-auto-mode/compute on-demand spot reserved nitro xen nvidia
    amd intel apple habana inferentia inferentia2 trainium trainium2 inf trn hpc mac dl vt im gr nano micro small medium
    large metal al2 al2023 bottlerocket windows2019 windows2022 windows2025 latest auto fargate general-purpose
    memory.available nodefs.available nodefs.inodesFree imagefs.available imagefs.inodesFree pid.available
"""
PATTERNS = (
    r"[a-z]{3,5}\d-az\d",  # A zone's id.
    # An instance family, a size or a GPU.
    r"(?:[a-z]|inf|trn|hpc|mac|dl|vt|im|is|gr)\d(?:[abdefginqstz]{0,2}|idn|iedn|iezn|gen)(?:-flex)?",
    r"[ahbv][1-3]00|a10g?|l40s?|k80|m60|\d{0,3}xlarge|\d{1,3}(?:xl|tb\d?)",
)
PROSE = """
    NodePool NodePools NodeClaim NodeClaims NodeClass EC2NodeClass AKSNodeClass Karpenter Karpenter-managed nodes
    Launched Registered Initialized Consolidatable Drifted DisruptionReason ConsistentStateFound Drained VolumesDetached
    ValidationSucceeded NodeClassReady NodeRegistrationHealthy SubnetsReady SecurityGroupsReady AMIsReady ImagesReady
    InstanceProfileReady CapacityReservationsReady PlacementGroupReady KubernetesVersionReady LocalDNSReady True False

    UnhealthyDependents ReconcilingDependents AwaitingReconciliation NodePoolValidationFailed NodeClassNotFound
    NodeClassTerminating NodeClassReadinessUnknown NodeClassNotReady ConsistencyCheckFailed Draining Empty Underutilized
    AwaitingVolumeDetachment TerminationGracePeriodElapsed SubnetsNotFound SecurityGroupsNotFound AMINotFound
    UnsupportedAlias PlacementGroupNotFound CreateFleetAuthCheckFailed CreateLaunchTemplateAuthCheckFailed
    RunInstancesAuthCheckFailed TagValidationFailed DependenciesNotReady RuntimeValidation LaunchFailed InvalidAMIID
    AMIAuthorizationFailure InstanceProfileNameInvalid SecurityGroupSubnetVPCMismatch LaunchTemplateNotFound
    SpotQuotaExceeded NodeNotFound RegistrationHookPending MultipleNodesFound NodeNotReady StartupTaintsExist
    KnownEphemeralTaintsExist ResourceNotRegistered RegistrationFailed MaxFleetCountExceeded SubscriptionQuotaReached
    AuthFailure.ServiceLinkedRoleCreationNotPermitted AllocationFailure ZonalAllocationFailure
    OverconstrainedAllocationFailure OverconstrainedZonalAllocationFailure NodePoolDrifted RequirementsDrifted
    InstanceTypeNotFound AMIDrift SubnetDrift SecurityGroupDrift NodeClassDrift CapacityReservationDrift
    PlacementGroupDrift ImageDrift K8sVersionDrift KubeletIdentityDrift ClusterConfigDrift

    NoCompatibleInstanceTypes InsufficientCapacityError UnregisteredTaintMissing FailedConsistencyCheck Finalized
    DisruptionBlocked Unconsolidatable ConsolidationCandidate ConsolidationRejected ConsolidationApproved Evicted
    DisruptionLaunching DisruptionWaitingReadiness DisruptionTerminating Disrupted FailedDraining NodeRepairBlocked
    TerminationGracePeriodExpiring DoNotDisruptUntil DoNotDisruptGracePeriodElapsed InvalidDoNotDisruptAnnotation
    SpotInterrupted SpotRebalanceRecommendation InstanceStopping InstanceTerminating InstanceUnhealthy
    CapacityReservationInstanceInterrupted TerminatingOnInterruption NodeClassResolutionError AsyncProvisioningError
    WaitingOnNodeClaimTermination

    Respect Ignore Strict BestEffort ReservedCapacity SpotToSpotConsolidation NodeRepair NodeOverlay StaticCapacity
    WhenEmpty WhenEmptyOrUnderutilized Balanced consolidateAfter expireAfter minValues matchFields StartupTaint
    KnownEphemeralTaint SubnetSelector SecurityGroupSelector AMISelector Subnets SecurityGroups AMIs CreateFleet
    CreateLaunchTemplate PassRole iam ec2 RequestID https NotIn Exists DoesNotExist Gt Lt Gte Lte podDomains nodeDomains
    terminationGracePeriod terminationGracePeriodSeconds terminationTime requirements/resources/offering PDB PDBs

    accommodate against allocation allowed annotation awaiting blocked blocking buffer bypasses candidate candidates
    cheaper churn class compatible computed condition conflicts consolidate consolidation constraint contain continue
    counts define deletion disabled disrupt disruptable disrupting disruption disruptions dynamic elapse elapsed
    evicting eviction evictions exhausted extended filtered fleet forceful got grace grace-period granted host hostport
    incompatibility incompatible interruption isn known launching marking meet met must non-empty now object offering
    offerings other others overhead part pending period port prevents provisionable race rebalance recommendation
    reconciliation Reconciler registration rejected related replace replacement requests requirement requirements
    requires reservation resolve resolving satisfied savings score still stopping support sync tainted term termination
    than then through transitioned ttl tuple typo uninitialized unsatisfiable usage values via violates without
    volumeattachments expected found limits budget price option options current removing deleting deleted created
    ignoring skipping acquire acquired leader successfully attempting connectivity check matches leases

    level logger commit controller reconcileID errorCauses duration command command-id decision provider-id
    instance-type instance-types capacity-type pod-count disrupted-nodes disrupted-node-count replacement-nodes
    replacement-node-count DEBUG INFO ERROR provisioner nodeclaim.lifecycle node.termination disruption.queue
"""
