import os
import shutil
import tempfile
from importlib.metadata import version

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

# With a worker on every core, the threads of BLAS and XLA would only spin against each other.
if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
    cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    place = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw")) % count
    os.sched_setaffinity(0, cores[place::count] or cores)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

# Small fits take longer to compile than to run. XLA aborts on a flag that it no longer knows.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1 "
        "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1",
    )


def pytest_configure(config):
    """The workers share what they compile, for this run alone. The bound makes them lock it."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="nlica-tests-")
        os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**30)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.3"
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture(autouse=True, scope="module")
def _one_refit(request):
    """The refits take half of a linear fit's time, and these folders do not test its verdicts."""
    folders = {"cli", "io", "plots", "preparation", "report", "uses"} & set(request.path.parts[-3:])
    with pytest.MonkeyPatch.context() as patch:
        if folders and request.path.stem != "test_cluster":  # where the refits are the tasks
            from nlica.search.settings import Settings

            patch.setattr("nlica.estimators.mixing.MixingICA._settings", Settings(linear_refits=1))
        yield
