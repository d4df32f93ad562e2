"""`whyscale token add|list|revoke`."""

import argparse
import sys

from dashboard.access.marks import ROLE_NAMES
from dashboard.cli.store import run_action
from dashboard.cli.table import table


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add = actions.add_parser("add", help="make an API token, and print it once")
    add.add_argument("name", metavar="NAME")
    add.add_argument("--role", choices=ROLE_NAMES, default="viewer", help="default: viewer")
    add.set_defaults(action=_add)
    actions.add_parser("list", help="show every token's name, role and last use").set_defaults(action=_list)
    revoke = actions.add_parser("revoke", help="delete a token")
    revoke.add_argument("name", metavar="NAME")
    revoke.set_defaults(action=_revoke)


run = run_action


def _add(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.access import create_token

    secret = create_token(arguments.name, is_admin=arguments.role == "admin")
    if sys.stdout.isatty():
        print("Copy this token now. It is not shown again.", file=sys.stderr)
    return [secret]


def _revoke(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.access import revoke_token

    revoke_token(arguments.name)
    return [f"Revoked {arguments.name}."]


def _list(_: argparse.Namespace) -> list[str]:
    from decisions.queries.access import all_tokens

    rows = [
        (
            token.name,
            "admin" if token.is_admin else "viewer",
            f"{token.created_at:%Y-%m-%d}" + (f" by {token.created_by}" if token.created_by else ""),
            f"{token.last_used_at:%Y-%m-%d %H:%M}" if token.last_used_at else "never",
        )
        for token in all_tokens()
    ]
    if not rows:
        return ["There are no tokens. Make one with `whyscale token add NAME`."]
    return table([("NAME", "ROLE", "CREATED", "LAST USED (UTC)"), *rows])
