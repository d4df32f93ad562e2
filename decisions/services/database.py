"""Creating, upgrading and copying the database."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from decisions.cluster.errors import InputError

_MIGRATION_LOCK = int.from_bytes(b"whyscale")


@contextmanager
def database_errors() -> Iterator[None]:
    """Turns a database's failure into one line for a command's user."""
    try:
        yield
    except (Error, sqlite3.Error) as error:
        name = connection.settings_dict["NAME"]
        raise InputError(f"The database {name} cannot be used: {' '.join(str(error).split())}") from None


def migrate() -> int:
    """Returns how many migrations it applied. Processes that start together take turns."""
    with _one_at_a_time():
        executor = MigrationExecutor(connection)
        loader = executor.loader
        if any(key[0] == "decisions" and key not in loader.disk_migrations for key in loader.applied_migrations):
            raise InputError("A newer Whyscale has upgraded this database. Run that version, or restore a backup.")
        plan = executor.migration_plan(loader.graph.leaf_nodes())
        if plan:
            call_command("migrate", verbosity=0, interactive=False)
    return len(plan)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    connection.ensure_connection()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    else:
        # The folder and not the file: closing another handle on the file would drop SQLite's own locks.
        folder = os.open(Path(connection.settings_dict["NAME"]).parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)


@contextmanager
def sole_server() -> Iterator[None]:
    """A second `serve` on one SQLite file would replace the first one's context and channel with its own."""
    if connection.vendor != "sqlite" or connection.is_in_memory_db():  # type: ignore[attr-defined]
        yield
        return
    path = Path(connection.settings_dict["NAME"]).with_suffix(".lock")
    with ExitStack() as held:
        try:
            fcntl.flock(held.enter_context(path.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another `whyscale serve` is using {path.parent}. To watch one more cluster there, use "
                "`whyscale cluster add`. For a Whyscale of its own, set WHYSCALE_DATA_DIR."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {path.parent}: {error.strerror}.") from None
        yield


def back_up(target: Path) -> None:
    """A consistent copy in one file, made while collection goes on."""
    if connection.vendor != "sqlite":
        raise InputError("This command copies SQLite. Back PostgreSQL up with pg_dump.")
    source = Path(connection.settings_dict["NAME"])
    if not source.is_file():
        raise InputError(f"There is no database at {source}.")
    try:
        target.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot create {target}: {error.strerror}.") from None
    try:
        connection.ensure_connection()
        with closing(sqlite3.connect(target)) as copy:
            connection.connection.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
    except BaseException as error:
        target.unlink()
        if isinstance(error, sqlite3.Error):
            raise InputError(f"Cannot copy the database to {target}: {error}.") from None
        raise
