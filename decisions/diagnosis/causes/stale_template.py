import re
from collections.abc import Iterator, Mapping
from shlex import join

from decisions.cluster.names import TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Taint
from decisions.diagnosis.causes.shared.advice import add_node
from decisions.diagnosis.causes.shared.no_fit import NoFit, format_labels
from decisions.diagnosis.changes.actions import ChangeNodes
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import named

_STARTUP = re.compile(r"not-?ready$|startup|uninitiali[sz]ed$")
# Set by Kubernetes and by repair, termination and reboot agents, and taken off again.
_TRANSIENT = (
    *("remediator.kubernetes.azure.com/", "remediator.aks.microsoft.com/", "aws-node-termination-handler/"),
    *("weave.works/kured", "kured.dev/", "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"),
    *("node.cluster.x-k8s.io/", TO_BE_DELETED_TAINT),
)
# A node with one of these is going or gone. Without the taint, pods would be sent to it.
_LEAVING = (
    *("aws-node-termination-handler/", "node.kubernetes.io/out-of-service", TO_BE_DELETED_TAINT),
    *("node.cloudprovider.kubernetes.io/shutdown", "node.cluster.x-k8s.io/outdated-revision"),
)


def is_startup(key: str) -> bool:
    """Whether an agent removes a taint with this key once a new node is usable."""
    return _STARTUP.search(key) is not None and not key.startswith("node.kubernetes.io/")


def is_transient(key: str) -> bool:
    return key.startswith(_TRANSIENT) or is_startup(key)


def _flag_for(taint: Taint, context: WordingContext) -> str:
    """A node with a startup taint counts as unready, and too many unready nodes halt the autoscaler."""
    if not is_startup(taint.key):
        return "status-taint"
    return "startup-taint" if context.has_flag("startup-taint") else "ignore-taint"


class StaleTemplate(NoFit, frozen=True, kw_only=True):
    cause = Cause.STALE_TEMPLATE
    docs = Docs(
        meaning="The node template was copied from a node with a temporary taint, a cordon, or labels unlike its "
        "group's.",
        confirm="The refusal names something that new nodes would not have.",
        fix="Clean that node, or start a new one. Name the taint in `--startup-taint` or `--status-taint`.",
    )

    node: str | None = None
    """The node that was copied."""
    node_exists: bool = False
    taints: tuple[Taint, ...] = ()
    labels: Mapping[str, str] = {}
    """Those that other nodes of the group have. With neither these nor taints, the node was cordoned."""

    @property
    def cleaned(self) -> ChangeNodes:
        return ChangeNodes(labels=self.labels, without_taints=self.taints, uncordon=not self.labels)

    def summary(self, context: WordingContext) -> str:
        copied = f"The node template of {context.name(self.group)} was copied from {self.node or 'a node'}"
        if self.labels:
            return f"{copied}, which lacks the label {format_labels(self.labels)} that other nodes of the group have."
        taints = [str(taint) if taint.effect else taint.key for taint in self.taints]
        state = f"had {named('temporary taint', taints)}" if taints else "was cordoned"
        return f"{copied} while that node {state}. A real new node would be usable."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        name = context.name_in_fix(self.group)
        if self.labels:
            summary = f"Give every node of {name} that label in the group's own settings, or split the group."
            yield Advice(summary, action=self.cleaned)
            return
        if self.node and self.node_exists and not any(taint.key.startswith(_LEAVING) for taint in self.taints):
            words = ["taint", "node", self.node, *(f"{taint.key}:{taint.effect}-" for taint in self.taints)]
            command = join(["kubectl", *(words if self.taints else ["uncordon", self.node])])
            what = "Remove the taint from" if self.taints else "Uncordon"
            yield Advice(f"{what} {self.node}, once the work on that node is done.", "now", self.cleaned, command)
        else:
            yield add_node(context, self.group, "The autoscaler then copies a clean node.")
        if self.taints:
            flags = " ".join(f"--{_flag_for(taint, context)}={taint.key}" for taint in self.taints)
            summary = f"Start the autoscaler with {flags}, so that no template keeps the taint."
            names = tuple(dict.fromkeys(_flag_for(taint, context) for taint in self.taints))
            if "status-taint" in names and context.has_flag("status-taint") is False:
                yield Advice(f"Upgrade the autoscaler first. {summary}", flags=names)
            else:
                yield Advice(summary, action=self.cleaned, flags=names)
        if not self.is_simulated:
            columns = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints"
            yield check(f"See whether a node of {name} is still in that state.", f"kubectl get nodes -o {columns}")
