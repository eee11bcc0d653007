import pytest

from calibrant.reports import formats


@pytest.mark.parametrize(
    ("unit", "value", "text"),
    [
        (formats.percent, 0.00312, "0.312%"),
        (formats.points, -0.015, "−1.50 pts"),
        (formats.signed, 1234.4, "+1,234"),
        (formats.ratio, -0.001, "0.00"),
        (formats.signed, -1e-17, "0"),
        (formats.amount, None, "–"),
    ],
)
def test_figures_have_sensible_digits_and_zero_has_no_sign(unit, value, text):
    assert unit(value) == text


@pytest.mark.parametrize(
    ("figures", "text", "interval"),
    [
        ((-0.7251, -1.4812, 0.4317), "−0.7", "−1.5 to 0.4"),
        ((1013.254, 1013.201, 1013.307), "1,013.25", "1,013.20 to 1,013.31"),
        ((-0.046, -0.089, -0.003), "−0.046", "−0.089 to −0.003"),
        ((0.123456, None, None), "0.123", ""),
    ],
)
def test_a_figure_gets_the_digits_that_its_interval_deserves(figures, text, interval):
    cell = formats.estimate(dict(zip(("x", "x_low", "x_high"), figures, strict=True)), "x")
    assert (cell.text, cell.detail) == (text, interval)


def test_dates_in_sentences_are_written_out_but_a_users_values_are_not():
    sentence = "For vintage = 2024-01-01 since 2026-08-05, label 2026-13-45. Set `costs.capacity`."
    written = "For vintage = 2024-01-01 since 5 Aug 2026, label 2026-13-45. Set “costs.capacity”."
    assert formats.prose(sentence).replace("\xa0", " ") == written
