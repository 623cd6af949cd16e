"""Ctrl-C, or a plain `kill`, that stops the program promptly, wherever it lands."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

GRACE_SECONDS = 1.0  # to clear the progress bar and any staged files


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """Leave without Python's shutdown, which aborts while other threads are in compiled code.

    A timer backs this up, as JAX's garbage-collection hook can swallow a `KeyboardInterrupt`.
    """
    exit_codes: list[int] = []

    def interrupt(number: int, _frame: object) -> NoReturn:
        exit_codes.append(128 + number)
        sys.unraisablehook = lambda _: None
        threading.Timer(GRACE_SECONDS, os._exit, exit_codes[:1]).start()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        if exit_codes:
            sys.stdout.flush()
            os._exit(exit_codes[0])
