"""How the autoscaler's own container is started and how it fares. No other pod's command or environment is read."""

import re
import shlex
from collections.abc import Sequence

from decisions.cluster.podspec import Container, PodSpec
from decisions.cluster.wire import Time, Wire

REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
_SHELLS = ("sh", "bash", "ash", "dash")
_FIRST_FLAG = re.compile(r"autoscaler\S{0,20}\s+(?=['\"]?-)")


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
