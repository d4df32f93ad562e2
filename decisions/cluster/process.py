"""How the autoscaler's own container is started and how it fares. No other pod's command or environment is read."""

import re
import shlex
from collections.abc import Mapping, Sequence

from decisions.cluster.podspec import Container, PodSpec
from decisions.cluster.wire import Count, Int32, Time, Wire

REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
KARPENTER_VARIABLES = (
    *("BATCH_IDLE_DURATION", "BATCH_MAX_DURATION", "PREFERENCE_POLICY", "MIN_VALUES_POLICY", "IGNORE_DRA_REQUESTS"),
    *("FEATURE_GATES", "LOG_LEVEL", "METRICS_PORT", "VM_MEMORY_OVERHEAD_PERCENT", "RESERVED_ENIS", "ISOLATED_VPC"),
    *("DISABLE_LEADER_ELECTION", "LEADER_ELECTION_NAME", "LEADER_ELECTION_NAMESPACE", "INTERRUPTION_QUEUE"),
)
"""The settings of Karpenter that are kept. Its other variables and flags may hold secrets."""
_KARPENTER_IMAGE = re.compile(r"(?:^|/)karpenter(?:-provider-[a-z]+)?(?:[/-]controller)?$")
_SHELLS = ("sh", "bash", "ash", "dash")
_FIRST_FLAG = re.compile(r"autoscaler\S{0,20}\s+(?=['\"]?-)")


class Variable(Wire, frozen=True):
    name: str = ""
    value: str = ""


class StateDetail(Wire, frozen=True):
    reason: str = ""
    exit_code: Int32 | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Wire, frozen=True):
    running: StateDetail | None = None
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: Count = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class Process(Wire, frozen=True):
    """`env` holds the region variables alone. Karpenter's also holds KARPENTER_VARIABLES, and has no command."""

    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    status: ContainerStatus | None = None
    is_karpenter: bool = False


def karpenter_process(process: Process) -> Process:
    """A flag such as --batch-max-duration overrides the variable of the same name."""
    values = {variable.name: variable.value for variable in process.env}
    words = process.command + process.args
    for word, following in zip(words, (*words[1:], "-"), strict=False):
        if word.startswith("-"):
            name, has_value, value = word.lstrip("-").partition("=")
            values[name.upper().replace("-", "_")] = (
                value if has_value else "true" if following.startswith("-") else following
            )
    kept = tuple(Variable(name, values[name]) for name in (*KARPENTER_VARIABLES, *REGION_VARIABLES) if name in values)
    return Process(process.name, process.image, env=kept, status=process.status, is_karpenter=True)


def karpenter_container(spec: PodSpec, labels: Mapping[str, str]) -> Container | None:
    is_labelled = labels.get("app.kubernetes.io/name") == "karpenter"
    for container in spec.containers:
        # The chart's hooks have its labels too, and other containers.
        if is_labelled and container.name in ("controller", "karpenter"):
            return container
        if "karpenter" in container.image:
            path = container.image.partition("@")[0].removesuffix(f":{image_tag(container.image)}")
            if _KARPENTER_IMAGE.search(path):
                return container
    return None


def image_tag(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def autoscaler_container(spec: PodSpec) -> Container | None:
    for container in spec.containers:
        if "autoscaler" not in container.image and "autoscaler" not in container.name:
            continue
        repository = container.image.partition("@")[0].rpartition("/")[2].partition(":")[0]
        if any("cluster-autoscaler" in word and "operator" not in word for word in (repository, container.name)):
            return container
    return None


def without_script(words: Sequence[str]) -> tuple[str, ...]:
    """A command line. Of a shell script only the autoscaler's flags are kept, since the rest may hold secrets."""
    if not words or words[0].rpartition("/")[2] not in _SHELLS:
        return tuple(words)
    script = next((word for word in words[1:] if not word.startswith("-")), "")
    commands = re.split(r"&&|\|\|?|[;\n]", script.replace("\\\n", " "))
    flags = [command[start.end() :] for command in commands if (start := _FIRST_FLAG.search(command))] or [""]
    try:
        own = shlex.split(flags[-1])
    except ValueError:
        own = flags[-1].split()
    return "cluster-autoscaler", *own, *words[words.index(script) + 1 if script else 1 :]
