"""The main module of a local worker process: it answers calls to worker.py until its input ends.

Requests and replies are pickles on the standard pipes, which only the parent process holds.
"""

import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from typing import BinaryIO

from ..common.processes import exit_with_parent, lower_priority


def serve_calls(requests: BinaryIO, replies: BinaryIO) -> None:
    """Execute each (function name, arguments) in `requests`, until the stream closes.

    Write each (result, traceback text) to `replies`.
    """
    from . import worker  # Imported late, so that loading NumPy already has the low priority.

    reply: tuple[object, str] = None, ""  # The first reply says that the worker is ready.
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        del reply  # An idle worker holds no checkpoint.
        function_name, arguments = pickle.load(requests)
        try:
            reply = getattr(worker, function_name)(*arguments), ""
        except Exception:
            reply = None, traceback.format_exc()
        del arguments


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    exit_with_parent(int(sys.argv[1]))
    lower_priority()
    with suppress(EOFError, BrokenPipeError), open(os.dup(1), "wb") as reply_pipe:
        os.dup2(2, 1)  # Anything that is printed would corrupt a reply.
        serve_calls(sys.stdin.buffer, reply_pipe)
