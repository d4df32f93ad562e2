"""`whyscale user add|list|password|role|remove`."""

import argparse
import sys
from getpass import getpass

from dashboard.access.marks import ROLE_NAMES
from dashboard.cli.store import run_action
from dashboard.cli.table import table
from decisions.cluster.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    actions.add_parser("list", help="show every account").set_defaults(action=_list)
    for name, action, summary in (
        ("add", _add, "make a local account; the password is asked for, or read from a pipe"),
        ("password", _password, "set a new password, and end the account's sessions"),
        ("role", _role, "change an account's role"),
        ("remove", _remove, "delete an account, and end its sessions"),
    ):
        command = actions.add_parser(name, help=summary)
        command.add_argument("name", metavar="NAME")
        command.set_defaults(action=action)
    actions.choices["add"].add_argument("--role", choices=ROLE_NAMES, default="viewer", help="default: viewer")
    actions.choices["role"].add_argument("role", choices=ROLE_NAMES)


run = run_action


def _read_password() -> str:
    try:
        if not sys.stdin.isatty():
            return sys.stdin.buffer.readline(4096).decode("utf-8-sig").rstrip("\r\n")
        password = getpass("Password: ")
        if password != getpass("Again: "):
            raise InputError("The two passwords differ.")
    except UnicodeError:
        raise InputError("The password is not UTF-8 text.") from None
    except EOFError:
        raise InputError("No password was given.") from None
    return password


def _add(arguments: argparse.Namespace) -> list[str]:
    from django.conf import settings

    from decisions.services.access import new_user, set_password

    user = new_user(arguments.name, is_admin=arguments.role == "admin")
    set_password(user, _read_password())
    unused = [] if settings.LOGIN_REQUIRED else ["No login is asked for until the server has WHYSCALE_LOGIN=true."]
    return [f"Added {user.username}, with the {arguments.role} role.", *unused]


def _password(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.access import local_user_named, set_password

    user = local_user_named(arguments.name)
    set_password(user, _read_password())
    return [f"{user.username} has a new password, and must log in again."]


def _role(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.access import local_user_named, set_role

    set_role(local_user_named(arguments.name), is_admin=arguments.role == "admin")
    return [f"{arguments.name} now has the {arguments.role} role."]


def _remove(arguments: argparse.Namespace) -> list[str]:
    from decisions.services.access import remove_user, user_named

    user = user_named(arguments.name)
    lines = [f"Removed {user.username}."]
    if not user.has_usable_password():
        lines.append("They can log in again for as long as WHYSCALE_OIDC_VIEWERS or WHYSCALE_OIDC_ADMINS admits them.")
    if tokens := remove_user(user):
        lines.append(f"The tokens that they made work until they are revoked: {', '.join(tokens)}.")
    return lines


def _list(_: argparse.Namespace) -> list[str]:
    from decisions.queries.access import all_users

    rows = [
        (
            user.username,
            "admin" if user.is_staff else "viewer",
            "password" if user.has_usable_password() else f"single sign-on {user.email}",
            f"{user.last_login:%Y-%m-%d %H:%M}" if user.last_login else "never",
        )
        for user in all_users()
    ]
    if not rows:
        return ["There are no accounts. Make one with `whyscale user add NAME --role admin`."]
    return table([("NAME", "ROLE", "LOGS IN BY", "LAST LOGIN (UTC)"), *rows])
