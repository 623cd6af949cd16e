"""A Dask cluster on the loopback interface, with one worker process that a test may kill."""

import asyncio
import logging
import os
import socket
import sys
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from unittest.mock import Mock

import dask.config
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from joblib import Parallel, delayed, parallel_config

import nlica
from nlica.cli import cluster as cli_cluster
from nlica.cli import main

FIT = "fit table.csv --out out --max-iter 50"
REPRODUCE = "reproduce ii --quick --out out --methods PCA OrthogonalICA"
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": None,
    # Without a dashboard there is still a health check, which would claim port 8787.
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}


def kill_during_first_task(client, victim):
    """End that worker's process before it can hand back a result. Its nanny starts another."""

    class Death(WorkerPlugin):  # local, so that it travels by value
        def setup(self, worker):
            self.is_victim = worker.address == victim

        def transition(self, key, start, finish, **_):
            if self.is_victim and start == "executing":
                os._exit(1)

    client.register_plugin(Death())


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def idle_address():
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.report.render_report", Mock(return_value=""))
    table = nlica.datasets.make_linear_mixture(2, 6, n_rows=600, noise=0.05, random_state=0).table
    pd.DataFrame(table).add_prefix("x").to_csv("table.csv", index=False)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(cli_cluster, "PATIENCE_SECONDS", 0.5)


def run(command, address=None):
    main([*command.split(), "--force", *([] if address is None else ["--scheduler", address])])


def n_tasks_done(client):
    counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return sum(counts.values())


def refusal(command, address, capsys):
    """The one line of a command that fails, and leaves earlier results as they were."""
    earlier = [Path("out/sources.csv"), Path("out/results.csv"), Path("out/runs/one.run.json")]
    Path("out/runs").mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.write_text("earlier")
    with pytest.raises(SystemExit, match="1"):
        run(command, address)
    assert {path.read_text() for path in earlier} == {"earlier"}
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_a_fit_outlives_the_worker_that_held_its_task(client):
    run(FIT)
    local = pd.read_csv("out/sources.csv")
    (victim,) = client.nthreads()
    kill_during_first_task(client, victim)
    run(FIT, client.scheduler.address)

    assert nlica.load("out/model.nlica").max_iter == 50
    assert victim not in client.nthreads()
    assert n_tasks_done(client) >= 4
    pd.testing.assert_frame_equal(pd.read_csv("out/sources.csv"), local, atol=1e-5)


def test_reproduce_runs_on_the_workers_and_scores_the_same(client):
    run(f"{REPRODUCE} --jobs 1")
    local = pd.read_csv("out/results.csv").drop(columns="seconds")
    before = n_tasks_done(client)
    run(REPRODUCE, client.scheduler.address)

    assert n_tasks_done(client) - before == len(local) == 4
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv").drop(columns="seconds"), local)


@pytest.mark.parametrize(
    "model",
    [
        nlica.SparseICA(2, max_iter=16, n_init=2),
        nlica.LinearSparseICA(2, n_init=1),
        nlica.OrthogonalICA(2, n_init=2),
        nlica.FlowICA(2, penalty=None, n_blocks=1, max_iter=3, n_init=2),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_joblibs_dask_backend_gives_the_same_fit_and_scatters_nothing(model, monkeypatch):
    """Scattered data lives on one worker only, and no other can make it again."""
    table = nlica.datasets.make_polar_mixture(n_rows=300, random_state=0).table
    local = model.set_params(random_state=0).fit_transform(table)
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **LOOPBACK) as cluster,
        Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        monkeypatch.setattr(client, "scatter", Mock(wraps=client.scatter))
        np.testing.assert_array_equal(model.fit_transform(table), local)
        assert n_tasks_done(client) >= 2
        client.scatter.assert_not_called()


def test_a_task_that_kills_its_workers_is_given_up(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with (
        cli_cluster.on_cluster(client.scheduler.address),
        pytest.raises(nlica.FitError, match="Workers keep dying"),
    ):
        Parallel()([delayed(os._exit)(1)])
    client.wait_for_workers(1)


@pytest.mark.usefixtures("impatient")
def test_a_lost_scheduler_ends_the_wait(monkeypatch):
    quick_close = dask.config.set({"distributed.comm.timeouts.connect": 0.5})
    with quick_close, LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        monkeypatch.setattr(Client, "wait_for_workers", Mock())

        def tasks():
            yield delayed(abs)(1)
            asyncio.run_coroutine_threadsafe(
                cluster.scheduler.close(), cluster.loop.asyncio_loop
            ).result()

        with (
            pytest.raises(nlica.FitError, match="connection to the Dask cluster was lost"),
            cli_cluster.on_cluster(cluster.scheduler_address),
        ):
            Parallel()(tasks())


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("command", [FIT, REPRODUCE])
@pytest.mark.parametrize("accepts_calls", [False, True])
def test_an_address_that_does_not_answer(command, accepts_calls, capsys):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if accepts_calls:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        line = refusal(command, address, capsys)
    assert line == f"error: No Dask scheduler answers at {address}."


@pytest.mark.parametrize("address", ["", "no-port", "pigeon://"])
def test_what_is_no_address(address, capsys):
    assert "takes tcp://HOST:PORT" in refusal(FIT, address, capsys)


@pytest.mark.usefixtures("impatient")
def test_a_cluster_without_workers(idle_address, capsys):
    assert refusal(REPRODUCE, idle_address, capsys).endswith("has no workers.")


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_cluster_without_this_nlica(client, is_installed, monkeypatch, capsys):
    here = os.getpid()

    def version(name):
        if os.getpid() != here and not is_installed:
            raise PackageNotFoundError(name)
        return "2.0" if os.getpid() == here else "1.0"

    monkeypatch.setattr(cli_cluster, "version", version)
    assert "every worker need nlica 2.0" in refusal(FIT, client.scheduler.address, capsys)


def test_without_the_extra(idle_address, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "nlica.cli.cluster")
    assert refusal(FIT, idle_address, capsys).endswith("pip install 'dask[distributed]'")


def test_jobs_and_a_scheduler_do_not_go_together(idle_address):
    with pytest.raises(SystemExit, match="2"):
        run(f"{REPRODUCE} --jobs 2", idle_address)
