"""What every Kubernetes object shares. Undeclared fields are never decoded, so they never reach storage."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

Time = Annotated[datetime, Meta(tz=True)]
# The API server's own ranges. The decoder checks them, at no cost.
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Wire(Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """A part of an object, with the field names of the API."""


class Owner(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    owner_references: tuple[Owner, ...] = ()


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None

    @property
    def reason_and_message(self) -> str:
        return ": ".join(filter(None, (self.reason, self.message)))


class Resource(Wire, frozen=True):
    """A top-level object."""

    metadata: Metadata = Metadata()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or "default"

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels


def controller_of(owners: tuple[Owner, ...]) -> Owner | None:
    for owner in owners:
        if owner.controller:
            return owner
    return None
