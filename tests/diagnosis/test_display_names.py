import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.providers.base import GroupRef
from decisions.providers.names import GroupNames, display_name, display_names, select_groups

UUID = "-1ec5a1b2-0c3d-4e5f-8a9b-0c1d2e3f4a5b"
POOL = {"cloud.google.com/gke-nodepool": "default-pool"}


def mig(zone, suffix="1a2b3c4d"):
    group = f"gke-prod-default-pool-{suffix}-grp"
    return f"https://www.googleapis.com/compute/v1/projects/p/zones/{zone}/instanceGroups/{group}"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (f"eks-general-a{UUID}", "general-a"),
        (f"eks-general-a-20260811093012345600000012{UUID}", "general-a"),
        ("eksctl-prod-nodegroup-spot-NodeGroup-1ABCDEF", "spot"),
        ("aks-user-12345678-vmss", "user"),
        ("MachineDeployment/default/md-0", "md-0"),
        (mig("europe-west1-b"), "prod-default-pool (europe-west1-b)"),
        ("m5.large-workers", "m5.large-workers"),
        ("shop/web", "shop/web"),
    ],
)
def test_a_generated_name_is_shortened(name, shown):
    assert display_name(name) == shown


def test_a_gke_group_at_zero_takes_the_pool_of_its_sibling():
    groups = [GroupRef(mig("europe-west1-b"), labels=POOL), GroupRef(mig("europe-west1-c", "99999999"))]
    assert list(display_names(groups).values()) == ["default-pool (europe-west1-b)", "default-pool (europe-west1-c)"]


NAMES = ["a", f"eks-a{UUID}", "aks-a-1-vmss", "MachineSet/x/a", "MachineSet/y/a", mig("z"), mig("z", "99999999")]


@settings(derandomize=True, max_examples=60)
@given(st.dictionaries(st.sampled_from(NAMES), st.sampled_from([(), ("z",), ("y",)])))
def test_display_names_differ_and_select_their_group(zones):
    shown = display_names([GroupRef(name, zones=zones[name]) for name in zones])
    groups = [GroupNames(*pair) for pair in shown.items()]
    for group in groups:
        assert select_groups(group.display_name, groups) == [group]


def test_a_pool_selects_its_zones_and_a_shared_prefix_selects_nothing():
    groups = [GroupNames("1", "web (b)"), GroupNames("2", "web (c)"), GroupNames("3", "web-spot")]
    assert select_groups("web", groups) == groups[:2]
    assert select_groups("web-s", groups) == groups[2:]
    assert select_groups("we", groups) == select_groups("", groups) == []
