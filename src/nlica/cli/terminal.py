"""Printing text that came from a file, and that must neither act on the terminal nor fill it."""

import errno
import os
import re
import sys

from nlica.diagnostics.lists import shortened

# Control characters, line separators, and the marks that reverse the direction of text.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(*lines: str) -> None:
    try:
        for line in lines:
            print(_inert(shortened(line)), flush=True)
    except OSError as error:  # as in `nlica fit … | head`: the files are still wanted
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' closed pipe
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(*lines: str) -> None:
    for line in lines:
        print(_inert(shortened(line)), file=sys.stderr)


def _inert(line: str) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)
