"""Decides which addresses a delivery may connect to. Whoever sets a channel's URL must not reach private ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from decisions.cluster.errors import InputError

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
# Clouds serve credentials here. The first two are link-local, and the others are Azure's, Alibaba's and AWS's.
_METADATA = tuple(map(ip_network, ("169.254.0.0/16", "fe80::/10", "168.63.129.16", "100.100.100.200", "fd00:ec2::/32")))
# Some versions of Python call these global.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10")))
_HOST_NAME = re.compile(r"([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")


@dataclass(frozen=True)
class AllowList:
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    names: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, entries: Iterable[str]) -> "AllowList":
        networks, names = [], set()
        for entry in entries:
            try:
                networks.append(ip_network(entry, strict=False))
            except ValueError:
                if len(entry) > 254 or not _HOST_NAME.fullmatch(_name(entry)):
                    raise InputError(
                        "WHYSCALE_ALERT_ALLOW takes host names, addresses and networks such as 10.0.0.0/8, "
                        "with no scheme, port or path."
                    ) from None
                names.add(_name(entry))
        return cls(tuple(networks), frozenset(names))

    def permits(self, host: str, address: str) -> bool:
        """An allowed name may resolve to any address except a metadata service's, which must be listed itself."""
        target = _unwrapped(ip_address(address.partition("%")[0]))
        if target.is_multicast or target.is_unspecified:
            return False
        if any(target in network for network in self.networks):
            return True
        if any(target in network for network in _METADATA):
            return False
        return _name(host) in self.names or _is_public(target)


def _name(host: str) -> str:
    return host.lower().rstrip(".")


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address


def _is_public(address: Address) -> bool:
    return address.is_global and not address.is_reserved and not any(address in network for network in _NOT_PUBLIC)
