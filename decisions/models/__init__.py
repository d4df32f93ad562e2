"""The records. `decisions.services` writes them and `decisions.queries` reads them."""

from decisions.models.access import ApiToken as ApiToken
from decisions.models.access import LoginAttempt as LoginAttempt
from decisions.models.capacity import BlockerTotal as BlockerTotal
from decisions.models.capacity import NodeLife as NodeLife
from decisions.models.capacity import NodeStay as NodeStay
from decisions.models.capacity import WorkloadSpread as WorkloadSpread
from decisions.models.capacity import ZoneSize as ZoneSize
from decisions.models.clusters import Checkpoint as Checkpoint
from decisions.models.clusters import Cluster as Cluster
from decisions.models.clusters import Coverage as Coverage
from decisions.models.context import AutoscalerState as AutoscalerState
from decisions.models.context import Change as Change
from decisions.models.context import DaemonSetSize as DaemonSetSize
from decisions.models.context import GapRecord as GapRecord
from decisions.models.groups import GroupSize as GroupSize
from decisions.models.groups import NodeGroup as NodeGroup
from decisions.models.groups import ScaleDownEvent as ScaleDownEvent
from decisions.models.groups import ScaleUpEvent as ScaleUpEvent
from decisions.models.groups import ScaleUpShare as ScaleUpShare
from decisions.models.verdicts import Decision as Decision
from decisions.models.verdicts import FindingRecord as FindingRecord
from decisions.models.verdicts import Outcome as Outcome
from decisions.models.verdicts import PodCount as PodCount
from decisions.models.verdicts import PodWait as PodWait
