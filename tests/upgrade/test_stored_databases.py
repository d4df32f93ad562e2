"""Each release's database, from write_database.py, must open whole in every later version."""

import gzip
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from django.core.management import call_command

from tests.live.processes import ROOT
from tests.live.stack import Stack
from tests.upgrade.read_database import check_kept
from tests.upgrade.write_database import SECRET_KEY

DUMPS = sorted(Path(__file__).parent.glob("*.sql.gz"))
RENAMED = {"decisions_chore": "decisions_periodictask", "decisions_podwait_decisions": "decisions_waitverdict"}


def row_counts(stack):
    tables = stack.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'decisions%'")
    counts = {RENAMED.get(table, table): stack.query(f"SELECT count(*) FROM {table}")[0][0] for (table,) in tables}
    if ("decisions_waitverdict",) in tables:
        # A wait's only verdict is in its own row.
        counts["decisions_waitverdict"] += stack.query("SELECT count(recorded_at) FROM decisions_podwait")[0][0]
    return counts


def test_the_migrations_match_the_models(db):
    assert DUMPS
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)


@pytest.fixture(params=DUMPS, ids=lambda path: path.name)
def stack(request):
    with Stack(WHYSCALE_SECRET_KEY=SECRET_KEY) as stack:
        with closing(sqlite3.connect(stack.folder / "whyscale.sqlite3")) as database:
            database.executescript(gzip.decompress(request.param.read_bytes()).decode())
        yield stack


def run(stack, module):
    command = [sys.executable, "-m", f"tests.upgrade.{module}"]
    result = subprocess.run(command, cwd=ROOT, env=stack.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_it_opens_whole(stack):
    before = row_counts(stack)
    run(stack, "read_database")
    assert all(before.values())
    assert before.items() <= row_counts(stack).items()


def test_new_wording_doubles_nothing_and_sends_nothing_again(stack):
    run(stack, "collect_again")


def test_waits_keep_every_value_in_their_smaller_rows():
    with Stack() as stack:
        run(stack, "compact_waits")


@pytest.mark.parametrize("decoded", [{"renamed": [{"b": 1}]}, {"a": [{"b": 2}]}, {"a": [{}]}])
def test_a_lost_field_is_noticed(decoded):
    with pytest.raises(AssertionError):
        check_kept({"a": [{"b": 1}]}, decoded, "")
