import json
import shlex
import subprocess

import pytest

from decisions.providers import azure, gce
from decisions.providers.aws import Aws
from decisions.providers.base import Declaration, GroupRef
from decisions.providers.clusterapi import ClusterApi

NAME = 'it\'s a $HOME; "b" `true` *'
GROUP = GroupRef(NAME, labels={gce.POOL_LABEL: NAME, azure.POOL_LABEL: NAME})


def arguments(command):
    """The arguments that a shell passes to the command's program."""
    printed = subprocess.check_output(["/bin/sh", "-c", f"printf '%s\\n' {command}"], text=True)
    return printed.splitlines()


@pytest.mark.parametrize(
    "command",
    [
        *(provider().raise_maximum(GROUP, 5) for provider in (Aws, gce.Gce, azure.Azure)),
        *(provider().boot_log(GROUP, NAME) for provider in (Aws, gce.Gce, azure.Azure)),
        *(provider().manage(GROUP, {}) for provider in (gce.Gce, azure.Azure)),
        Aws().resume_launches(GROUP),
        Aws().launch_failures(GROUP),
        Aws().describe(GROUP),
        ClusterApi().raise_maximum(GroupRef(f"MachineSet/shop/{NAME}"), 5),
    ],
)
def test_a_name_stays_one_argument(command):
    assert NAME in arguments(command)


def test_a_tag_that_the_shorthand_cannot_hold_is_given_as_json():
    command = Aws().declare(GroupRef("web"), Declaration(labels={"pool": "a,b=c"}))
    (tag,) = json.loads(arguments(command)[-1])
    assert (tag["Key"], tag["Value"]) == ("k8s.io/cluster-autoscaler/node-template/label/pool", "a,b=c")


def test_a_groups_zone_gives_the_region():
    assert shlex.split(Aws("us-east-1").describe(GroupRef("web", zones=("eu-west-1a",))))[-1] == "eu-west-1"


def test_a_name_from_a_node_label_is_not_given_to_the_cloud():
    assert Aws().raise_maximum(GroupRef("web", is_cloud_name=False), 5) is None
