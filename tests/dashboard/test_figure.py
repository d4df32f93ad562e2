import pytest

from dashboard.charts.figure import count_axis


@pytest.mark.parametrize(("top", "step"), [(0, 1), (2, 1), (40, None)])
def test_a_short_axis_has_no_tick_between_whole_numbers(top, step):
    assert count_axis("Pods", [{"y": [top]}], ticks=3).get("dtick") == step
