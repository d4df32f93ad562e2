import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster.quantity import format_amount, parse_amount


@pytest.mark.parametrize(
    ("resource", "quantity", "amount"),
    [
        ("cpu", "250m", 250),
        ("cpu", "1.5", 1500),
        ("cpu", 2, 2000),
        ("cpu", 0.1, 100),
        ("cpu", ".5", 500),
        ("cpu", "100u", 1),
        ("memory", "1Gi", 2**30),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "129M", 129_000_000),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1500m", 2),
    ],
)
def test_quantities_round_up(resource, quantity, amount):
    assert parse_amount(resource, quantity) == amount


@pytest.mark.parametrize("text", ["", "1GB", "1gi", "-1", "Mi", "1e" + "9" * 20, "1 Gi", "9" * 500])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="not a Kubernetes quantity"):
        parse_amount("memory", text)


@settings(derandomize=True)
@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 2**50))
def test_a_formatted_amount_never_asks_for_more(resource, amount):
    assert amount - 2**20 < parse_amount(resource, format_amount(resource, amount)) <= amount
