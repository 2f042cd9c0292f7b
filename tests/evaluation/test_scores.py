import pytest

from depute.evaluation.scores import Estimate


@pytest.mark.parametrize(
    ("hits", "size", "low", "high"), [(0, 10, 0, 0.2775), (8, 10, 0.4902, 0.9433), (50, 100, 0.4038, 0.5962)]
)
def test_a_share_has_wilsons_interval(hits, size, low, high):
    found = Estimate.of_share([True] * hits + [False] * (size - hits))

    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)


def test_a_means_interval_is_near_the_normal_one_and_one_value_has_none():
    found = Estimate.of_mean([0, 2] * 50)

    assert (found.value, found.low, found.high) == pytest.approx((1, 0.8, 1.2), abs=0.03)
    assert Estimate.of_mean([3]) == Estimate(3)
