import json
import subprocess
import sys
from pathlib import Path


def test_the_benchmarks_score_store_and_resume(tmp_path):
    store = tmp_path / "runs.jsonl"
    command = [sys.executable, "-m", "benchmarks", "dense-uniform", "--seeds", "1"]
    command += ["--store", store, "--methods", "PCA", "FastICA"]
    for _ in range(2):
        done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
        assert done.returncode == 0, done.stderr
    pca, ica = map(json.loads, store.read_text().splitlines())
    assert pca["mcc"] < 0.9 < 0.99 < ica["mcc"]
    assert f"{ica['mcc']:.3f}".rstrip("0").encode() in done.stdout
