"""Which labels make an axis, and how stretches of it are named."""
# ruff: noqa: RUF001  (a band has an en dash)

import re

import numpy as np
import pytest

from nlica.diagnostics.lists import shortened
from nlica.diagnostics.notes import condensed
from nlica.estimators.bands import peak_bands
from nlica.stats.bands import as_bands, axis_of, spectral_axis

NANOMETRES = [str(number) for number in range(800, 900)]


@pytest.mark.parametrize(
    ("form", "numbers", "first_three"),
    [
        ("{}", np.arange(810, 830), "810–812"),
        ("{}", np.arange(1600, 1580, -1), "1598–1600"),
        ("nm{}", np.arange(400, 440, 2), "nm400–404"),
        ("ch-{}", np.arange(5, 25), "ch-5–7"),
        ("{:.1f} cm-1", np.geomspace(400, 4000, 20), "400.0–509.7 cm-1"),
        ("{:.1f}ppm", np.arange(-1, 9, 0.5), "-1.0 to 0.0ppm"),
        ("{:.3e}", np.arange(100, 120), "1.000e+02–1.020e+02"),
    ],
)
def test_numbers_in_order_make_an_axis(form, numbers, first_three):
    names = [form.format(number) for number in numbers]
    axis = axis_of(["temperature", *names])
    np.testing.assert_allclose(axis.positions, numbers, atol=0.05)
    assert axis.variables.tolist() == list(range(1, 21))
    assert as_bands(["temperature", *names[:3]], ["temperature", *names]) == [
        first_three,
        "temperature",
    ]


@pytest.mark.parametrize(
    "names",
    [
        NANOMETRES[:5],
        NANOMETRES[50:] + NANOMETRES[:50],
        [f"{kind}{number}" for kind in "TP" for number in range(100, 120)],
        list("abcdefghijklmnop"),
        [*NANOMETRES, "1e999"],
    ],
)
def test_other_labels_do_not(names):
    assert axis_of(names) is None


def test_labels_that_only_count_need_a_smooth_curve():
    names, rough = [f"V{k + 1}" for k in range(60)], np.random.default_rng(0).uniform(size=(60, 2))
    assert spectral_axis(names, rough) is None
    assert spectral_axis(names, np.sin(np.arange(60) / 9)[:, None]) is not None


@pytest.mark.parametrize("seed", range(5))
def test_the_bands_hold_the_chosen_names_and_no_others(seed):
    names = NANOMETRES[:40] + NANOMETRES[70:]
    chosen = [name for name in names if np.random.default_rng([seed, int(name)]).random() < 0.8]
    ends = [re.findall(r"\d+", band) for band in as_bands(chosen, names)]
    covered = [str(k) for band in ends for k in range(int(band[0]), int(band[-1]) + 1)]
    assert sorted(covered) == chosen


def test_a_band_is_a_peak_as_wide_as_at_half_its_height():
    def lorentzian(centre, half_width):
        return (
            1
            / (1 + ((np.arange(800, 900) - centre) / half_width) ** 2)
            * (abs(np.arange(800, 900) - centre) < 12)
        )

    curve = lorentzian(820, 4.5) - 2 * lorentzian(860, 2.5) + 0.5 * lorentzian(899, 3.5)
    curve += 0.01 * np.random.default_rng(0).standard_normal(100)
    bands = peak_bands(curve, np.ones(100, bool), axis_of(NANOMETRES))
    assert [band.name for band in bands] == ["858–862", "816–824", "896–899"]
    assert [band.height for band in bands] == pytest.approx([1, 0.5, 0.25], abs=0.02)
    assert peak_bands(curve, np.zeros(100, bool), axis_of(NANOMETRES)) == []


def test_many_notes_of_a_kind_become_one():
    constant = [f"{name!r} is constant, so it was not fitted." for name in NANOMETRES[10:26]]
    wild = [f"'{k}' has {k} wild values, each treated as a gap." for k in (830, 840, 841, 850)]
    others = ["'890' wraps around after 360°.", "The order of the rows was used."]
    assert condensed(constant + wild + others, NANOMETRES) == [
        "'810' is constant, so it was not fitted. Likewise 811–825.",
        f"{wild[0]} Likewise 840–841, '850'.",
        *others,
    ]


def test_only_long_lists_are_shortened():
    names = ["it's", "a', 'b", *"cdefghijkl"]
    listed, first = ", ".join(map(repr, names)), ", ".join(map(repr, names[:8]))
    assert shortened(f"It doesn't have {listed}.") == f"It doesn't have {first} and 4 more."
    assert shortened(f"It has {first}.") == f"It has {first}."
    sources = ", ".join(f"s{k}" for k in range(1, 12))
    assert shortened(f"Like {sources} and s12.").endswith("s7, s8 and 4 more.")
