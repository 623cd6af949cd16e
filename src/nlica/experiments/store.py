"""Finished runs on disk, one file each, so that a stopped command resumes."""

import json
import re
import shutil
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import nlica
from nlica.errors import InputError
from nlica.experiments.runs import Outcome, Run
from nlica.experiments.trials import Effort
from nlica.io.folders import check_folder, write_files

SETTINGS_FILE = "settings.json"
DESIGN = 2  # rises whenever a problem or a method changes under its name
RUN_SUFFIX = ".run.json"
CHECKPOINT_SUFFIX = ".checkpoint"


class Store:
    """A folder whose runs all share one effort and one version of nlica."""

    def __init__(self, folder: Path, effort: Effort) -> None:
        self._folder = folder
        self._runs = folder / "runs"
        self._settings = {"nlica_version": nlica.__version__, "design": DESIGN, **asdict(effort)}

    def begin(self, experiments: Collection[str], outputs: list[str], *, force: bool) -> list[str]:
        """Claim the folder, and return every experiment that has been asked of it.

        Args:
            experiments: Those asked for now.
            outputs: Every file that a report may write, and so replace.
            force: Discard the earlier runs and their reports.
        """
        is_ours = (self._folder / SETTINGS_FILE).is_file()
        check_folder(self._folder, [*outputs, SETTINGS_FILE], force=force or is_ours)
        check_folder(self._runs, [], force=force)
        earlier = self._earlier_experiments() if is_ours and not force else []
        if force:
            self._discard(outputs)
        elif not is_ours and self._run_files():
            raise InputError(f"The runs in {self._runs} have no {SETTINGS_FILE}: pass --force.")
        asked = sorted({*earlier, *experiments})
        content = json.dumps({"experiments": asked, "settings": self._settings}, indent=2)
        write_files(self._folder, {SETTINGS_FILE: content.encode()}, force=True)
        return asked

    def add(self, outcome: Outcome) -> None:
        name = _file_name(outcome.run) + RUN_SUFFIX
        write_files(self._runs, {name: json.dumps(asdict(outcome)).encode()}, force=True)
        shutil.rmtree(self.checkpoint(outcome.run), ignore_errors=True)

    def checkpoint(self, run: Run) -> Path:
        """Where a long run may keep its training until it has finished."""
        return self._runs.absolute() / (_file_name(run) + CHECKPOINT_SUFFIX)

    def outcomes(self) -> list[Outcome]:
        return [_read_outcome(path) for path in self._run_files()]

    def _run_files(self) -> list[Path]:
        return sorted(self._runs.glob(f"*{RUN_SUFFIX}"))

    def _discard(self, outputs: list[str]) -> None:
        for path in (*self._run_files(), *(self._folder / name for name in outputs)):
            path.unlink(missing_ok=True)
        for folder in self._runs.glob(f"*{CHECKPOINT_SUFFIX}"):
            shutil.rmtree(folder)

    def _earlier_experiments(self) -> list[str]:
        path = self._folder / SETTINGS_FILE
        try:
            stored = json.loads(path.read_bytes())
            settings, experiments = dict(stored["settings"]), list(stored["experiments"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"Cannot read {path}: choose another --out, or --force.") from None
        self._require_same(settings)
        return experiments

    def _require_same(self, settings: dict[str, Any]) -> None:
        for name, value in self._settings.items():
            if settings.get(name) != value:
                raise InputError(
                    f"The runs in {self._folder} were made with {name} = {settings.get(name)}, "
                    f"not {value}: choose another --out, or pass --force to discard them."
                )


def _file_name(run: Run) -> str:
    return re.sub(r"\W+", "-", str(run)).strip("-").lower()


def _read_outcome(path: Path) -> Outcome:
    try:
        fields = json.loads(path.read_bytes())
        return Outcome(**fields | {"run": Run(**fields["run"])})
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"Cannot read {path}: delete it to repeat that run.") from None
