"""The guard's judgement, on addresses as text. Nothing here opens a socket."""

import pytest

from decisions.alerts.guard import _METADATA, AllowList
from decisions.cluster.errors import InputError

INWARD = [
    *("10.1.2.3", "172.16.0.1", "192.168.1.1", "127.0.0.1", "0.0.0.0", "100.64.0.1", "169.254.1.1", "198.18.0.1"),
    *("192.0.0.8", "224.0.0.1", "240.0.0.1", "255.255.255.255", "::", "::1", "fc00::1", "fe80::1%eth0", "fec0::1"),
    *("ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::1"),
]


@pytest.mark.parametrize("address", INWARD)
def test_an_inward_address_is_refused(address):
    assert not AllowList().permits("hooks.example", address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14", "64:ff9b::93.184.215.14"])
def test_a_public_address_is_permitted(address):
    assert AllowList().permits("hooks.example", address)


def test_the_list_permits_only_what_it_names():
    allowed = AllowList.parse(["10.1.0.0/16", "Alertmanager.Monitoring.", "fd12::1"])
    assert all(allowed.permits("any", address) for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd12::1"))
    assert allowed.permits("alertmanager.monitoring", "172.20.0.9")
    assert not allowed.permits("any", "10.2.0.1")
    assert not allowed.permits("alertmanager.monitoring.example", "172.20.0.9")


@pytest.mark.parametrize("network", _METADATA, ids=range(len(_METADATA)))
def test_a_name_never_stands_for_a_metadata_service(network):
    assert not AllowList.parse(["hooks.example"]).permits("hooks.example", str(network[0]))


@pytest.mark.parametrize("entry", ["http://host", "host:9093", "10.0.0.0/33", "10.0.0.256", "*", "a" * 5000])
def test_a_bad_entry_is_named_as_such(entry):
    with pytest.raises(InputError, match="WHYSCALE_ALERT_ALLOW takes"):
        AllowList.parse([entry])
