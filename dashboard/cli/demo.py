"""`whyscale demo`: the recordings that ship with Whyscale, in a database of their own."""

import argparse
import fcntl
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import decisions
from dashboard import environment
from dashboard.bootstrap import prepare_data_folder
from dashboard.cli.evidence import progress_line
from dashboard.cli.listening import LOOPBACK, add_port_argument, address_of, listen, web_servers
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
                _build_lead()
                # The first page opens with the lead, and lists the rest as they are stored.
                threading.Thread(target=_build_the_rest, args=[folder], daemon=True).start()
        print(f"The demo is at {address_of(listener)}", flush=True)
        supervise(web_servers(listener))
    return 0


def _build_lead() -> None:
    names = [name for name, entry in demo_index().items() if entry.lead]
    with progress_line() as progress:
        for position, name in enumerate(names, start=1):
            progress(f"Recording {position} of {len(names)}: {name}")
            _store(name)


def _build_the_rest(folder: Path) -> None:
    from decisions.models import Cluster
    from decisions.services.lease import expire_leases
    from decisions.services.risks import check_risks

    expire_leases()
    for name in demo_index():
        _store(name)
        for cluster in Cluster.objects.filter(name=name).exclude(risks_due_at=None):
            check_risks(cluster)
    (folder / "built").touch()


def _store(name: str) -> None:
    """Stores a recording as a cluster, or resumes if that was interrupted. The title marks it as whole."""
    from decisions.models import Cluster
    from decisions.services.import_frames import import_frames

    entry, stored = demo_index()[name], Cluster.objects.filter(name=name)
    if not stored.exclude(title="").exists():
        import_frames(name, read_frames([RECORDINGS / name]), kind=Cluster.Kind.DEMO, with_risks=False)
        stored.update(title=entry.title, description=entry.description)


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
