"""Parses the command line. Only the chosen command's module is imported, so that `explain` starts fast."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from decisions.cluster.errors import InputError
from decisions.cluster.garbage import without_collection

# Each has a module of its name here, with `configure(parser)` and `run(arguments) -> int`.
COMMANDS = {
    "serve": "watch a cluster and serve the dashboard",
    "demo": "serve recorded incidents",
    "explain": "say why pods have no node, from files, a paste or the current kube context",
    "what-if": "say what a change would do, before it is deployed",
    "check": "find what would get pods stuck, before it happens",
    "capture": "write a cluster's evidence to a folder",
    "import": "store a captured folder as a cluster",
    "report": "export an incident or period report",
    "cluster": "add, list and remove watched clusters",
    "worker": "collect and deliver for a fleet",
    "beat": "schedule the work of a fleet",
    "probe": "check that a worker or beat is not stuck",
    "migrate": "create or upgrade the database",
    "backup": "copy the SQLite database while it is in use",
    "user": "add, list, change and remove accounts",
    "token": "add, list and revoke API tokens",
    "doctor": "check access, permissions and services, and print the fixes",
}
_MODULES = {"what-if": "what_if", "import": "import_frames"}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("whyscale", import_module("importlib.metadata").version("whyscale"))
        parser.exit()


def module_of(command: str) -> str:
    return f"dashboard.cli.{_MODULES.get(command, command)}"


def kubectl_plugin() -> int:
    """`kubectl whyscale`. With no command, it runs `explain`."""
    words = sys.argv[1:]
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words = ["explain", *words]
    return main(words, "kubectl whyscale")


def main(argv: Sequence[str] | None = None, program: str = "whyscale") -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog=program, description="Explains Cluster Autoscaler and Karpenter.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            with without_collection():
                module = import_module(module_of(name))
                if argv is None:
                    # Modules last as long as the process, so the collector need never scan them.
                    gc.freeze()
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words or ["--help"])
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"whyscale: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # Python flushes again at exit, and would complain about the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    return status
