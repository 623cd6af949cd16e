"""Long, transposed and stacked tables give the wide one."""

import numpy as np
import pandas as pd
import pytest

from nlica import InputError, read_table
from nlica.io.reshaping.stacking import joint_clock, stacked
from nlica.io.tables.read import read_blocks
from nlica.preparation.clock import gaps_in

RNG = np.random.default_rng(2)
TIMES = pd.date_range("2026-05-04", periods=40, freq="min", name="time")
WIDE = pd.DataFrame(RNG.normal(9, 3, (40, 3)).round(2), TIMES, ["oil", "flow", "load"])
LONG = WIDE.melt(var_name="tag", ignore_index=False).reset_index()
STAGGERED = LONG.assign(time=LONG.time + pd.to_timedelta(np.repeat([3, 20, 41], 40), "s"))


@pytest.fixture
def save(tmp_path):
    def save(table, name="table.csv", index=False, **options):
        table.to_csv(tmp_path / name, index=index, **options)
        return tmp_path / name

    return save


def assert_is_wide(table, expected=WIDE):
    assert list(table) == list(expected)
    assert list(table.index) == list(expected.index.astype(str))
    np.testing.assert_allclose(table, expected)


@pytest.mark.parametrize(
    "long",
    [
        LONG,
        LONG.sort_values("time", kind="stable"),
        LONG.assign(unit=LONG.tag.str[0], quality=192),
        LONG.assign(quality=192, low=0, high=100, uncertainty=np.sin(LONG.value)),
        LONG.assign(status=RNG.choice(["Good", "Stale"], 120)),
        LONG.rename(columns={"tag": "what", "value": "x"}),
    ],
    ids=["by tag", "by time", "with units", "with limits", "with a status", "other names"],
)
def test_a_long_table_is_refused_until_its_columns_are_named(save, long):
    tag, value = long.columns[1:3]
    with pytest.raises(InputError, match=f"--long '{tag},{value}', with --every"):
        read_table(save(long))
    assert_is_wide(read_table(save(long), long=(tag, value)))
    assert read_table(save(long), columns=value).shape == (120, 1)


def test_values_that_alone_follow_their_tags_are_long_beside_any_column(save):
    long = LONG.assign(value=LONG.value + np.repeat([0, 50, 900], 40), delay=RNG.random(120))
    with pytest.raises(InputError, match="it is a long table"):
        read_table(save(long))


def test_a_missing_reading_is_a_gap_in_its_own_row(save):
    expected = WIDE.copy()
    expected.iloc[5, 0] = np.nan
    assert_is_wide(read_table(save(LONG.drop(index=5)), long="tag,value"), expected)


def test_samples_take_the_place_of_times(save):
    samples = [f"s{k}" for k in range(40)]
    table = read_table(save(LONG.assign(time=samples * 3)), long="tag,value")
    assert_is_wide(table, WIDE.set_axis(samples))


def test_tags_that_are_read_in_turn_need_an_interval(save):
    with pytest.raises(InputError, match=r"seldom read at the same time.*--every"):
        read_table(save(STAGGERED), long="tag,value")
    table = read_table(save(STAGGERED), long="tag,value", every="2min")
    assert_is_wide(table, WIDE.resample("2min").last())


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_an_interval_holds_a_value_that_was_read(save, step):
    readings = {"bearing": [359, 1, 2, 358], "oil": [-200, 40.5, 41.5, np.nan]}
    long = pd.DataFrame(readings, TIMES[:4]).melt(var_name="tag", ignore_index=False)
    table = read_table(save(long[::step], index=True), long="tag,value", every="2min")
    assert table.to_dict("list") == {"bearing": [1, 358], "oil": [40.5, 41.5]}


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("subject", ["pulse"]),
        ("batch", ["oil", "value", "load"]),
        ("name", ["height", "weight", "result"]),
        ("sensor", ["oil", "ph_value", "load"]),
        ("item", ["weight", "value"]),
    ],
)
def test_runs_with_the_same_times_are_no_long_table(save, label, names):
    values = pd.DataFrame(RNG.normal(9, 3, (120, len(names))).round(2), columns=names)
    runs = LONG[["time"]].assign(**{label: np.repeat(["Ada", "Bo", "Cy"], 40)}).join(values)
    np.testing.assert_array_equal(read_table(save(runs)), values)


@pytest.mark.parametrize(
    ("name", "per_second", "start", "every"),
    [
        ("Time (s)", 1, 0, "1min"),
        ("time_ms", 1000, 0, "1min"),
        ("timestamp", 1, 1_800_000_000, "1min"),
        ("time", 1, 0, 60),
    ],
)
def test_a_clock_of_numbers(save, name, per_second, start, every):
    times = start + per_second * (STAGGERED.time - TIMES[0]).dt.total_seconds()
    path = save(STAGGERED.assign(time=times).rename(columns={"time": name}))
    table = read_table(path, long="tag,value", every=every)
    assert_is_wide(table, WIDE.set_axis(start + per_second * np.arange(0, 2400, 60)))


def test_the_unit_of_a_clock_is_not_guessed(save):
    days = 46_000 + (STAGGERED.time - TIMES[0]) / pd.Timedelta(days=1)
    with pytest.raises(InputError, match="'time' names no unit"):
        read_table(save(STAGGERED.assign(time=days)), long="tag,value", every="1min")


def test_two_sites_are_not_averaged(save):
    long = pd.concat([LONG.assign(site="north"), STAGGERED.assign(site="south", value=-LONG.value)])
    table = read_table(save(long.sort_values("time", kind="stable")), long="tag,value", every="60s")
    assert_is_wide(table[40:].xs("south", level="site"), -WIDE)


def test_the_date_and_the_time_may_have_a_column_each(save):
    long = STAGGERED.assign(time=STAGGERED.time.dt.time)
    long.insert(0, "date", "2026-05-04")
    assert_is_wide(read_table(save(long), long="tag,value", every="1min"))


def test_two_runs_are_not_averaged(save):
    run = LONG.assign(time=(LONG.time - TIMES[0]).dt.total_seconds())
    with pytest.raises(InputError, match="'time' starts again"):
        read_table(save(pd.concat([run, run])), long="tag,value", every=60)


@pytest.mark.parametrize("form", ["%d-%b-%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S"])
def test_a_few_readings_of_each_tag_at_times_as_historians_write_them(save, form):
    long = STAGGERED[STAGGERED.time < TIMES[4]]
    path = save(long.assign(time=long.time + pd.Timedelta(days=20)), date_format=form)
    assert_is_wide(read_table(path, long="tag,value", every="1min"), WIDE[:4].shift(20, "D"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"long": "tag,value"}, "'oil' has two readings"),
        ({"long": "tag"}, "takes two columns"),
        ({"long": "tag,level"}, "no column .*'level'"),
        ({"long": "tag,value", "every": "60"}, "a length of time"),
        ({"long": "tag,value", "every": "often"}, "a length of time"),
        ({"every": "1min"}, "pass --long"),
    ],
)
def test_options_that_do_not_suit_are_refused(save, options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(pd.concat([LONG, LONG[:1]])), **options)


@pytest.mark.parametrize("axis", [np.arange(400, 440), np.geomspace(900, 400, 40).round(1) + 0.01])
def test_spectra_in_columns(save, axis):
    path = save(WIDE.set_axis(pd.Index(axis, name="nm")), index=True)
    table = read_table(path, transpose=True)
    assert list(table.index) == list(WIDE)
    assert list(map(float, table)) == list(axis)
    np.testing.assert_array_equal(table, WIDE.T)


def test_transposing_takes_no_observation_for_the_names(save, tmp_path):
    np.testing.assert_array_equal(read_table(save(WIDE), transpose=True), WIDE.T)
    np.save(tmp_path / "channels.npy", channels := RNG.normal(size=(4, 2500)))
    np.testing.assert_array_equal(read_table(tmp_path / "channels.npy", transpose=True), channels.T)


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        (STAGGERED, {"long": ("tag", "value"), "every": "1min"}),
        (WIDE.T.set_axis([f"s{k}" for k in range(40)], axis=1).reset_index(), {"transpose": True}),
    ],
    ids=["long", "transposed"],
)
def test_remembered_options_apply_unless_the_file_is_wide(save, saved, options):
    remembered = read_table(save(saved), **options).attrs["read_table"]
    for new in (saved, WIDE):
        blocks = read_blocks(save(new), columns=["load", "oil"], remembered=remembered)
        np.testing.assert_allclose(pd.concat(blocks), WIDE[["load", "oil"]])


def test_files_are_stacked_by_name_with_a_break_between_them(save):
    first, second = WIDE[:25].drop(TIMES[10:15]), WIDE[25:][["load", "oil"]]
    runs = {"am": read_table(save(first, index=True)), "pm": read_table(save(second, index=True))}
    table = stacked(runs)
    np.testing.assert_array_equal(table, pd.concat([first, second]))
    assert table.index[20] == ("pm", str(TIMES[25]))
    assert "pm: Has no values for 'flow', so they are gaps." in table.attrs["notes"]
    assert np.flatnonzero(gaps_in(joint_clock(runs))).tolist() == [10, 20]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (WIDE.add_prefix("new "), "different columns"),
        (WIDE.assign(oil="off"), "'oil' is set aside"),
    ],
)
def test_files_that_do_not_match_are_refused(save, other, cause):
    with pytest.raises(InputError, match=cause):
        stacked({"am": read_table(save(WIDE)), "pm": read_table(save(other))})
