"""Ctrl-C that stops the program promptly, wherever it lands."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

EXIT_CODE = 130
GRACE_SECONDS = 1.0  # to clear the progress bar and any staged files


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """Leave without Python's shutdown, which aborts while other threads are in compiled code.

    A timer backs this up, as JAX's garbage-collection hook can swallow a `KeyboardInterrupt`.
    """
    pressed = threading.Event()

    def interrupt(*_: object) -> NoReturn:
        pressed.set()
        sys.unraisablehook = lambda _: None
        threading.Timer(GRACE_SECONDS, os._exit, [EXIT_CODE]).start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if pressed.is_set():
            sys.stdout.flush()
            os._exit(EXIT_CODE)
