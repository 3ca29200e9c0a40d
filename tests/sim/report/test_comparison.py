import pytest

from sim.report.comparison import create_cmc_grid


def test_panels_wrap_into_rows_and_share_y_limits():
    single, grid = (
        create_cmc_grid({str(index): {"a": [0.5 + index / 10, 1]} for index in range(count)}, column_count=2)
        for count in (1, 4)
    )
    assert grid.get_size_inches() / single.get_size_inches() == pytest.approx(2, abs=0.05)
    assert len({ax.get_ylim() for ax in grid.axes}) == 1
