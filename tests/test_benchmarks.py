import json
from importlib import import_module
from pathlib import Path


def test_the_benchmarks_score_store_and_resume(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    store, main = tmp_path / "runs.jsonl", import_module("benchmarks.__main__").main
    for _ in range(2):
        main("dense-uniform", methods=("PCA", "FastICA"), seeds=1, store=store)
    pca, ica = map(json.loads, store.read_text().splitlines())
    assert pca["mcc"] < 0.9 < 0.99 < ica["mcc"]
    assert f"{ica['mcc']:.3f}".rstrip("0") in capsys.readouterr().out
