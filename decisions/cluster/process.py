"""How the autoscaler's own container is started and how it fares. No other pod's command or environment is read."""

from decisions.cluster.podspec import Container, PodSpec
from decisions.cluster.wire import Time, Wire

REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")


class Variable(Wire, frozen=True):
    name: str = ""
    value: str = ""


class StateDetail(Wire, frozen=True):
    reason: str = ""
    exit_code: int | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Wire, frozen=True):
    running: StateDetail | None = None
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class Process(Wire, frozen=True):
    """`env` holds the region variables alone."""

    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    status: ContainerStatus | None = None


def autoscaler_container(spec: PodSpec) -> Container | None:
    for container in spec.containers:
        if "autoscaler" not in container.image and "autoscaler" not in container.name:
            continue
        repository = container.image.partition("@")[0].rpartition("/")[2].partition(":")[0]
        if any("cluster-autoscaler" in word and "operator" not in word for word in (repository, container.name)):
            return container
    return None
