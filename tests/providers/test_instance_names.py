import pytest

from decisions.providers.aws.type_names import probable_reply
from decisions.providers.instance_names import nominal_size


@pytest.mark.parametrize(
    ("name", "gib"),
    [("g6e.xlarge", 32), ("g5.xlarge", 16), ("p4d.24xlarge", 1152), ("r6i.large", 16), ("t3.xlarge", 16)],
)
def test_both_autoscalers_guess_the_same_memory(name, gib):
    assert nominal_size(name)["memory"] == gib << 30
    assert probable_reply(name).memory_info == probable_reply(name, mebibytes=gib * 1024).memory_info


@pytest.mark.parametrize(("name", "gib"), [("Standard_D4ds_v5", 16), ("Standard_D4lds_v5", 8)])
def test_a_low_memory_size_of_azure_has_half(name, gib):
    assert nominal_size(name) == {"cpu": 4000, "memory": gib << 30}
