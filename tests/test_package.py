import subprocess
import sys
from importlib.metadata import version

import pytest

import nlica


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_nothing_slow(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "nlica", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Usage: nlica" in done.stdout
    assert "nlica" in imported
    assert not imported & {"jax", "sklearn", "pandas", "scipy", "numpy", "matplotlib"}


def test_every_public_name_resolves_in_a_fresh_interpreter():
    script = "import nlica; [getattr(nlica, name) for name in dir(nlica)]"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_version_is_the_installed_one():
    assert nlica.__version__ == version("nlica")


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(nlica, "SparseIca")
