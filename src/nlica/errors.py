"""The failures that nlica explains in one sentence."""


class InputError(ValueError):
    """A table, file or setting cannot be used; the message names the cause."""


class FitError(RuntimeError):
    """A fit diverged, so there is no result to return."""
