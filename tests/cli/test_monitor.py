"""`nlica monitor`: the estimator's alarms on a file of any order, and its episodes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.cli import main
from nlica.report.episodes import duration_in_words
from nlica.report.pictures import Image
from nlica.uses.monitoring.episodes import Episodes

NAMES = ["flow", "oil", "<b>speed", "p1", "p2", "rpm"]
SLOPES = np.array([[1, 0], [1, 0.5], [-1, 0], [0, 1], [0.4, 1], [0, -1]])
FILES = {"alarms.csv", "report.html", "summary.json"}
NO_IMAGE = Image("", 1)


@pytest.fixture(scope="module")
def rig():
    rng = np.random.default_rng(0)
    causes = lfilter([0.6], [1, -0.8], rng.laplace(size=(2400, 2)), axis=0)
    times = pd.date_range("2026-01-19 12:00", periods=2400, freq="15min", name="time")
    return pd.DataFrame(causes @ SLOPES.T + 0.1 * rng.normal(size=(2400, 6)), times, NAMES)


@pytest.fixture(scope="module")
def model(rig):
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(rig[:1200])


@pytest.fixture
def log(rig):
    """It begins on the first of February, so its first days could as well be months."""
    return rig[1200:].copy()


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.estimators.blocks.BLOCK_CELLS", 0)
    nlica.save(model, "rig.nlica")

    def run(log, *, has_pictures=False, **writing):
        if not has_pictures:
            monkeypatch.setattr("nlica.report.monitor.image", lambda *_, **__: NO_IMAGE)
        log.to_csv("new.csv", **writing)
        main(["monitor", "rig.nlica", "new.csv", "--out", "watch"])
        assert {path.name for path in Path("watch").iterdir()} == FILES
        page, summary = (Path("watch", name).read_text("utf-8") for name in sorted(FILES)[1:])
        return capsys.readouterr().out, page, json.loads(summary)

    return run


def spoiled(log):
    log.iloc[200:300, 2] = np.nan
    log.iloc[300:400, 1] -= 2
    log.iloc[1100:, 5] = log.iloc[1099, 5]
    return log


@pytest.mark.parametrize(
    ("step", "writing"),
    [
        (1, {"date_format": "%d/%m/%Y %H:%M"}),
        (-1, {"date_format": "%d/%m/%Y %H:%M"}),
        (1, {"index": False}),
    ],
)
def test_blocks_give_the_alarms_of_the_whole_file(run, model, log, step, writing, monkeypatch):
    monkeypatch.setattr("nlica.io.tables.reader.BLOCK_ROWS", 500)
    log = spoiled(log).drop(log.index[600:900])
    *_, summary = run(log[::step], **writing)
    found, table = pd.read_csv("watch/alarms.csv"), nlica.read_table("new.csv")
    expected = model.monitor(table).reset_index(drop="index" in writing)
    assert list(found)[-5:] == ["alarm", "blame", "surprise", "kind", "episode"]
    pd.testing.assert_frame_equal(found, expected[list(found)], check_dtype=False, rtol=1e-3)
    episodes = expected[expected.alarm & (expected.episode > 0)].groupby("episode")
    assert summary["n_episodes"] == len(episodes) == 2
    for told, (_, rows) in zip(summary["episodes"], episodes, strict=True):
        ends, length = rows.index[[0, -1]] + 1, np.ptp(rows.index) + 1
        assert (told["first"]["row"], told["last"]["row"]) == tuple(ends[::step])
        assert (told["n_rows"], told["n_alarms"]) == (length, len(rows))
        assert told["seconds"] == (None if "index" in writing else 900 * length)
    assert [told["is_open"] for told in summary["episodes"]] == [False, True]


def test_an_episode_names_its_culprits_in_turn(run, log):
    said, page, summary = run(spoiled(log), has_pictures=True)
    (dead, leak), (stuck,) = (episode["culprits"] for episode in summary["episodes"])
    assert (dead["blame"], dead["kind"], dead["size"]) == ("<b>speed", "missing", None)
    assert (leak["blame"], leak["kind"], leak["direction"]) == ("oil", "disagrees", "below")
    assert leak["first"] == {"row": 301, "identifiers": {"time": str(log.index[300])}}
    assert leak["size"] == pytest.approx(2, rel=0.3)
    assert (stuck["blame"], stuck["kind"]) == ("rpm", "stuck")
    assert summary["status"] == "abnormal"
    for text in (said, page):
        assert "Episode 2 is still open" in text
        assert text.index("is missing") < text.index("reads below what the other variables imply")
    assert "<b>" not in page
    assert page.count("<img") == 3


def test_a_sensor_is_missing_until_it_reads_again_though_a_leak_takes_the_blame(run, log):
    log.iloc[100:500, 5] = np.nan
    log.iloc[200:700, 1] -= 2
    *_, summary = run(log)
    dead = summary["episodes"][0]["culprits"][0]
    assert (dead["blame"], dead["kind"], dead["last"]["row"]) == ("rpm", "missing", 500)
    assert dead["n_alarms"] < 200


def test_healthy_rows_are_called_so(run, log):
    said, page, summary = run(log)
    assert (summary["status"], summary["episodes"]) == ("healthy", [])
    assert "The rows look healthy." in said
    assert "The rows look healthy." in page


@pytest.mark.parametrize(
    ("rows", "is_blank", "status", "words"),
    [
        (slice(5, 6), True, "incomplete", "1 row had no usable reading"),
        (slice(None), True, "abnormal", "is missing"),
        (slice(100, None), False, "abnormal", "is stuck"),
    ],
)
def test_rows_that_were_not_judged_are_never_healthy(run, log, rows, is_blank, status, words):
    log = log[:200].copy()
    log.iloc[rows] = np.nan if is_blank else log.iloc[99].to_numpy()
    said, page, summary = run(
        log.assign(other=np.arange(200) ** 0.5), has_pictures=rows.start is None
    )
    assert summary["status"] == status
    for text in (said, page):
        assert words in text
        assert "look healthy" not in text


def test_many_scattered_alarms_are_not_healthy(run, log, monkeypatch):
    monkeypatch.setattr(Episodes, "numbers", lambda _, is_alarm, *__: 0 * is_alarm)
    log.iloc[::5, 0] = np.nan
    said, _, summary = run(log)
    assert (summary["status"], summary["n_episodes"]) == ("abnormal", 0)
    assert "than chance explains. They most often blame flow." in said


def test_of_too_many_episodes_the_largest_and_the_newest_are_told(run, log, monkeypatch):
    monkeypatch.setattr("nlica.io.results.monitoring.MOST_EPISODES", 2)
    for start, length in [(50, 10), (300, 60), (600, 10), (900, 10)]:
        log.iloc[start : start + length, 0] = np.nan
    said, _, summary = run(log)
    assert [episode["episode"] for episode in summary["episodes"]] == [2, 4]
    assert "Found 4 episodes in 1,200 rows. All are over." in said
    assert "leaves out 2" in said


def test_the_summary_of_a_fit_whose_model_has_moved_is_kept(run, log, capsys):
    Path("fit").mkdir()
    Path("fit/summary.json").write_text('{"n_sources": 2}')
    run(log[:20])
    main(["monitor", "rig.nlica", "new.csv", "--out", "watch", "--force"])
    with pytest.raises(SystemExit, match="1"):
        main(["monitor", "rig.nlica", "new.csv", "--out", "fit", "--force"])
    assert "holds a fit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.25, "0.25 seconds"),
        (1, "1 second"),
        (90, "1 minute 30 seconds"),
        (3600, "1 hour"),
        (86_390, "1 day"),
        (183_600, "2 days 3 hours"),
    ],
)
def test_durations(seconds, words):
    assert duration_in_words(seconds) == words
