"""`save` and `load`. A model file holds data only, so that opening one runs nothing from it."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from nlica.errors import InputError
from nlica.estimators.base import BaseICA
from nlica.io.folders import write_files
from nlica.io.models.container import pack, unpack
from nlica.io.models.migration import migrate
from nlica.io.models.names import ESTIMATORS, FITTED_ATTRIBUTES
from nlica.io.models.soundness import check_soundness
from nlica.io.models.values import Arrays, decode_each, encode_each

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_ESTIMATOR_NAMES = {estimator: name for name, estimator in ESTIMATORS.items()}


def save(model: BaseICA, path: str | PathLike[str]) -> None:
    """Write a fitted estimator, with its parameters and diagnostics, for any later release to load.

    A file already at `path` is replaced, but only once the new one is complete.

    Args:
        model: One of the four estimators. A subclass or a `Pipeline` cannot be saved.
        path: The file. Its folder is created if need be.
    """
    path = Path(path)
    try:
        content = render_model(model)
    except InputError as error:
        raise InputError(f"Cannot save {path}: {error}.") from None
    write_files(path.parent, {path.name: content}, force=True)


def load(path: str | PathLike[str]) -> Any:
    """The fitted estimator in a file that `save` or `nlica fit` wrote.

    Raises:
        InputError: The file is absent, cut short, damaged, unsound, foreign, or of a newer format.
    """
    try:
        with Path(path).open("rb") as file:
            return _rebuild(*unpack(file))
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}.") from error.__cause__


def render_model(model: BaseICA) -> bytes:
    """The content of the model's file."""
    if type(model) not in _ESTIMATOR_NAMES:
        raise InputError(f"a {type(model).__name__} is not one of {', '.join(ESTIMATORS)}")
    check_is_fitted(model)
    held = vars(model)
    fitted = {name: held[key] for name, key in FITTED_ATTRIBUTES.items() if key in held}
    arrays: Arrays = {}
    description = {
        "nlica_version": version("nlica"),
        "estimator": _ESTIMATOR_NAMES[type(model)],
        "parameters": encode_each(model.get_params(deep=False), "parameters", arrays),
        "fitted": encode_each(fitted, "fitted", arrays),
    }
    return pack(description, arrays)


def _rebuild(description: dict[str, Any], arrays: Arrays) -> BaseICA:
    try:
        migrate(description, arrays)
        estimator = ESTIMATORS[description["estimator"]]
        model = estimator(**decode_each(description["parameters"], arrays))
        for name, value in decode_each(description["fitted"], arrays).items():
            setattr(model, FITTED_ATTRIBUTES[name], value)
    except _MALFORMED as error:
        raise InputError(f"it describes no model that this release knows ({error})") from error
    try:
        check_soundness(model)
    except _MALFORMED as error:
        raise InputError(f"its parts do not fit together ({str(error).rstrip('.')})") from error
    return model
