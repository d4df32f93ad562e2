"""`whyscale backup FILE`."""

import argparse
from pathlib import Path

from dashboard.bootstrap import setup_django
from dashboard.cli.terminal import write_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the copy to write, which must not exist yet")


def run(arguments: argparse.Namespace) -> int:
    # It does not migrate: a backup is what comes before an upgrade.
    setup_django()
    from decisions.services.database import back_up, database_errors

    with database_errors():
        back_up(arguments.file)
    write_lines([f"Wrote {arguments.file} ({arguments.file.stat().st_size / 1e6:.1f} MB)."])
    return 0
