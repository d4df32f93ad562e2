"""Hetzner Cloud: node pools that exist only in the autoscaler's --nodes flags."""

import re

from decisions.cluster import names
from decisions.cluster.prices import ON_DEMAND
from decisions.providers.base import ErrorClass, GroupRef, Provider


class Hetzner(Provider, frozen=True):
    name = "hetzner"
    capacity_labels = {("hcloud/node-group", None): ON_DEMAND}
    id_prefix = "hcloud://"
    group_labels = ("hcloud/node-group",)
    generated_names = ()
    text_signs = re.compile(r"hcloud|\b[Hh]etzner")
    errors = {
        ErrorClass.THROTTLED: ("rate_limit_exceeded",),
        ErrorClass.ADDRESSES: ("no_subnet_available", "ip_not_available"),
        ErrorClass.QUOTA: ("resource_limit_exceeded", "server limit reached"),
        ErrorClass.CAPACITY: ("resource_unavailable", "placement_error", "error during placement"),
        ErrorClass.CREDENTIALS: ("token_readonly",),
    }
    launch_settings = "server type, image or cloud-init"
    identity = "Hetzner API token"
    may_have_weights = False
    capacity_flags = ("nodes",)
    capacity_advice = "Add a --nodes flag for a second pool, with another server type or location, for these pods."

    def nodes_flag(self, group: GroupRef) -> str:
        # Any other number of parts stops the autoscaler when it starts.
        server_type = group.labels.get(names.INSTANCE_TYPE, "SERVER_TYPE")
        location = group.labels.get(names.REGION) or group.labels.get(names.ZONE, "LOCATION").partition("-")[0]
        name = group.name if re.fullmatch(r"[\w.-]+", group.name) else "POOL"
        return f"{group.min or 0}:{group.max or 'MAX'}:{server_type}:{location}:{name}"

    def describe(self, group: GroupRef) -> str:
        return "hcloud server list --selector hcloud/node-group"
