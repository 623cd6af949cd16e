"""`--scheduler`: joblib's tasks go to a Dask cluster."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from joblib import ParallelBackendBase, parallel_config

from nlica.errors import FitError, InputError

try:
    import dask.config
    from distributed import Client, Future, KilledWorker, Security
    from distributed.comm import connect
    from distributed.utils import silence_logging_cmgr
except ImportError:
    raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None

PATIENCE_SECONDS = 5.0  # for the scheduler's answer, and then for a first worker


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Check that the cluster can do the work, and send it whatever joblib is given."""
    settings = {
        "distributed.comm.timeouts.connect": PATIENCE_SECONDS,
        # Each task carries its rows on purpose, and this warning would end up in the report.
        "distributed.admin.large-graph-warning-threshold": "1 TB",
    }
    with (
        dask.config.set(settings),
        silence_logging_cmgr(logging.CRITICAL),
        _connect(address) as client,
    ):
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        _require_same_nlica(client)
        with parallel_config(_Backend(client)):
            yield


class _Backend(ParallelBackendBase):
    """joblib's own Dask backend waits for ever on a task that the scheduler has given up."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        with _explain_losses():
            n_threads = sum(self._client.nthreads().values())
        return max(n_threads, 2)  # with one job, joblib would keep the work here

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        with _explain_losses():
            return future.result()


def _connect(address: str) -> Client:
    # Dask's own time-out does not cover a port that accepts the call and then says nothing.
    async def greet() -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            channel = await connect(address, **Security().get_connection_args("client"))
        await channel.close()

    try:
        asyncio.run(greet())
        return Client(address, set_as_default=False)
    except OSError:
        raise InputError(f"No Dask scheduler answers at {address}.") from None
    except ValueError:
        raise InputError(f"--scheduler takes tcp://HOST:PORT, not {address!r}.") from None
    except TypeError:  # Dask's word for a tls:// address without certificates
        raise InputError(f"Dask's configuration has no certificates for {address}.") from None


def _require_same_nlica(client: Client) -> None:
    """The scheduler unpacks each task, so it needs nlica as the workers do."""
    ours = version("nlica")
    try:
        theirs = {client.run_on_scheduler(version, "nlica"), *client.run(version, "nlica").values()}
    except PackageNotFoundError:
        theirs = set()
    if theirs != {ours}:
        raise InputError(f"The Dask scheduler and every worker need nlica {ours} installed.")


@contextmanager
def _explain_losses() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise FitError("Workers keep dying on one task: see their logs and memory limit.") from None
    except (CancelledError, OSError):
        raise FitError("The connection to the Dask cluster was lost.") from None
