"""The commands' cache of compiled code."""

import os
import subprocess
import sys

import pytest

from nlica.cli.cache import FOLDER, MOST_BYTES, enable_compilation_cache

COMPILE = """
import sys, platformdirs
from nlica.cli.cache import enable_compilation_cache

platformdirs.user_cache_dir = lambda name, **_: sys.argv[1]
enable_compilation_cache()
import jax

jax.jit(lambda x: x + 1)(1.0)
"""


@pytest.mark.parametrize("chosen", ["", "elsewhere"])
def test_a_chosen_folder_keeps_the_settings_of_jax(monkeypatch, chosen):
    monkeypatch.setattr(os, "environ", {FOLDER: chosen})
    enable_compilation_cache()
    assert os.environ == {FOLDER: chosen}


def test_a_small_program_is_kept_in_place_of_the_oldest(tmp_path):
    with (tmp_path / "jit_unbounded-cache").open("wb") as file:  # with no time of use
        file.truncate(MOST_BYTES)
    settings = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    subprocess.run([sys.executable, "-c", COMPILE, tmp_path], env=settings, check=True)
    (entry,) = tmp_path.glob("*-cache")
    assert "lambda" in entry.name
