"""The arguments that name evidence, and the reading of it, for every command that works without a database."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from dashboard import environment
from decisions.cluster.errors import InputError
from decisions.cluster.prices import PriceList
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.frame import Frame, Options
from decisions.sources.files import Progress, read_frames
from decisions.sources.files.manifests import read_prices

_QUIET_SECONDS = 0.5


def add_evidence_arguments(parser: argparse.ArgumentParser, formats: tuple[str, ...] = ("text", "json")) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files, folders or - for standard input, all about one incident (default: the current kube context)",
    )
    parser.add_argument("--format", choices=formats, default="text", help="the output's form (default: text)")
    parser.add_argument("--autoscaler-version", metavar="V", help="such as 1.30.2, when the evidence does not show it")
    parser.add_argument("--group-label", metavar="KEY", help="the node label whose value names a node's group")
    parser.add_argument("--context", metavar="NAME", help="the kube context to read when no path is given")


def options_from(arguments: argparse.Namespace) -> Options:
    version = arguments.autoscaler_version
    if version is not None and parse_version(version) is None:
        raise InputError(f"--autoscaler-version takes a version such as 1.30 or 1.30.2, not {version!r}")
    return Options(version, arguments.group_label, kube_context=arguments.context or "")


def frames_from(arguments: argparse.Namespace, progress: Progress, namespace: str | None = None) -> Iterator[Frame]:
    """Oldest first. `namespace` is as in `read_live`."""
    if arguments.paths and arguments.context:
        raise InputError("give paths or --context, not both")
    if arguments.paths:
        for frame in read_frames(arguments.paths, progress):
            if not frame.timed:
                progress(f"Analysing {len(frame.cluster.pods):,} pods on {len(frame.cluster.nodes):,} nodes")
            yield frame.priced(configured_prices)
    else:
        from decisions.sources.live import read_live

        if sys.stderr.isatty():
            print("Reading the cluster...", file=sys.stderr)
        yield read_live(arguments.context, namespace, aws_prices=environment.AWS_PRICES.switch()).priced(
            configured_prices
        )


@cache
def _prices_in(path: str) -> PriceList | None:
    try:
        return read_prices(path)
    except InputError as error:
        raise InputError(f"WHYSCALE_CONFIG: {error}") from None


def configured_prices() -> PriceList | None:
    return _prices_in(path) if (path := environment.CONFIG.text()) else None


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line on standard error, rewritten in place. It appears only on a terminal, and only for long work."""
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def show(text: str) -> None:
        nonlocal shown
        if time.monotonic() >= due and sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
            shown = True

    try:
        yield show
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
