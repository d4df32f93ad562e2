"""Exceptions to the default, by which reading needs a viewer and any other method an admin.

Each decorator marks a view function or a view class, DRF's included. Put it outermost.
`request.role` is the caller's `Role`, and `is_admin` tells templates whether to offer a change.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, TypeVar

_View = TypeVar("_View")

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
ROLE_NAMES = ("viewer", "admin")


class Role(IntEnum):
    ANONYMOUS = 0
    VIEWER = 1
    ADMIN = 2


class Needs(NamedTuple):
    to_read: Role = Role.VIEWER
    to_write: Role = Role.ADMIN

    def role_for(self, method: str | None) -> Role:
        return self.to_read if method in SAFE_METHODS else self.to_write


def _mark(view: _View, needs: Needs) -> _View:
    view.needs = needs  # type: ignore[attr-defined]
    return view


def public(view: _View) -> _View:
    """For probes and logging in."""
    return _mark(view, Needs(Role.ANONYMOUS, Role.ANONYMOUS))


def viewer_may_post(view: _View) -> _View:
    """For a POST that stores nothing, as explain and what-if."""
    return _mark(view, Needs(to_write=Role.VIEWER))


def admin_only(view: _View) -> _View:
    """For what a viewer may not even read, as settings."""
    return _mark(view, Needs(to_read=Role.ADMIN))


def needs_of(view: Callable[..., object]) -> Needs:
    # as_view() leaves the class in `view_class`, or for a DRF viewset in `cls`.
    for holder in (view, getattr(view, "view_class", None), getattr(view, "cls", None)):
        if isinstance(needs := getattr(holder, "needs", None), Needs):
            return needs
    return Needs()
