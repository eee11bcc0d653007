import random

import pytest

from calibrant.reports import scales


def labels(scale):
    return [text for _, text in scale.ticks]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.03, 0.97], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        ([-0.011, 0.004], ["−0.015", "−0.01", "−0.005", "0", "0.005"]),
        ([0, 2_300_000], ["0", "500k", "1m", "1.5m", "2m", "2.5m"]),
        ([1e9 + 0.5, 1e9 + 3], ["1,000,000,000.5", "1,000,000,001", "1,000,000,001.5"]),
    ],
)
def test_linear_ticks_are_round_numbers(values, expected):
    assert labels(scales.linear(values))[: len(expected)] == expected


@pytest.mark.parametrize("values", [[], [0], [5], [-5], [0.3, 0.1 + 0.2], [1e-17, -1e-17]])
def test_an_axis_has_room_even_when_the_values_are_all_alike(values):
    scale = scales.linear(values)
    assert scale.low < scale.high
    assert len(set(labels(scale))) > 1


def test_any_range_is_covered_by_a_few_distinct_ticks():
    draw = random.Random(1)
    for _ in range(2000):
        low = draw.choice([-1, 1]) * 10 ** draw.uniform(-9, 12)
        high = low + abs(low) * 10 ** draw.uniform(-6, 3)
        for fit in (scales.linear, scales.logarithmic) if low > 0 else (scales.linear,):
            scale = fit([low, high])
            assert scale.low <= low < high <= scale.high
            assert 2 <= len(set(labels(scale))) == len(scale.ticks) <= scales.MOST_TICKS


def test_a_logarithmic_axis_spaces_powers_of_ten_evenly_and_rests_zero_on_its_edge():
    scale = scales.logarithmic([0, 0.0001, 0.1], scales.percentage)
    assert labels(scale) == ["0.01%", "0.1%", "1%", "10%"]
    assert scale.steps([0, 0.001, None, 0.01, 1]) == [0, 333, None, 667, 1000]


def test_rare_events_get_a_logarithmic_axis_and_even_odds_a_linear_one():
    assert scales.suits_logarithm([0.0003, 0.0008, 0.001, 0.004, 0.03])
    assert not scales.suits_logarithm([0.1, 0.3, 0.5, 0.7, 0.9])
