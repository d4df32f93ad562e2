"""`whyscale demo`: the recordings that ship with Whyscale, in a database of their own."""

import argparse
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import decisions
from dashboard import environment
from dashboard.bootstrap import prepare_data_folder
from dashboard.cli.evidence import progress_line
from dashboard.cli.listening import LOOPBACK, add_port_argument, address_of, listen, web_server
from dashboard.cli.store import open_store
from dashboard.demo_index import RECORDINGS, demo_index
from dashboard.processes.supervisor import supervise
from decisions.cluster.errors import InputError
from decisions.sources.files import read_frames

_KEPT_VARIABLES = (environment.DATA_DIR.name, environment.LOG_FORMAT.name, environment.LOG_LEVEL.name)


def configure(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    # The user's database, logins and channels have no part in the demo.
    for name in [name for name in os.environ if name.startswith("WHYSCALE_") and name not in _KEPT_VARIABLES]:
        del os.environ[name]
    with listen(LOOPBACK, arguments.port) as listener, _demo_folder() as folder:
        os.environ[environment.DATABASE_URL.name] = f"sqlite:///{quote(str(folder / 'demo.sqlite3'))}"
        with open_store():
            if not (folder / "built").exists():
                print("Building the demo from its recordings. This happens once.", flush=True)
                build_demo()
                (folder / "built").touch()
        print(f"The demo is at {address_of(listener)}", flush=True)
        supervise([web_server(listener)])
    return 0


def build_demo() -> None:
    """Stores each recording as a cluster, in the order of the index. It resumes if it was interrupted."""
    from decisions.models import Cluster
    from decisions.services.import_frames import import_frames

    index = demo_index()
    with progress_line() as progress:
        for position, (name, entry) in enumerate(index.items(), start=1):
            progress(f"Recording {position} of {len(index)}: {name}")
            words = {"title": entry.title, "description": entry.description}
            Cluster.objects.get_or_create(name=name, defaults={"kind": Cluster.Kind.DEMO, "watched": False, **words})
            import_frames(name, read_frames([RECORDINGS / name]), kind=Cluster.Kind.DEMO)


def _fingerprint() -> str:
    """A digest of everything that decides what the demo's database holds."""
    digest = hashlib.sha256()
    for root, pattern in ((Path(decisions.__file__).parent, "*.py"), (RECORDINGS, "*")):
        for path in sorted(filter(Path.is_file, root.rglob(pattern))):
            digest.update(os.fsencode(path.relative_to(root)) + path.read_bytes())
    return digest.hexdigest()[:16]


@contextmanager
def _demo_folder() -> Iterator[Path]:
    """This version's folder, locked while it is served. Those of other versions go, unless they are being served."""
    prepare_data_folder()
    folder = environment.data_folder() / "demo" / _fingerprint()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        in_use = (folder / "in-use").open("w")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Set WHYSCALE_DATA_DIR to another.") from None
    with in_use:
        fcntl.flock(in_use, fcntl.LOCK_SH)
        for mark in folder.parent.glob("*/in-use"):
            with suppress(OSError), mark.open() as other:
                fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(mark.parent)
        yield folder
