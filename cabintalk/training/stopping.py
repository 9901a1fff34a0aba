"""Letting a training run that is told to stop reach a point where it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = signal.SIGTERM, signal.SIGINT


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Inside the block, SIGTERM and Ctrl-C only set the event. Signals reach no thread but the main one."""
    asked, is_main = threading.Event(), threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, lambda *_: asked.set()) for number in SIGNALS if is_main}
    try:
        yield asked
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
