"""Work that waits on the network, done on other threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a daemon thread. A pool's threads would keep a stopped command alive until they ended."""
    future: Future[T] = Future()
    threading.Thread(target=_fulfil, args=(future, work), daemon=True).start()
    return future


class SharedCalls:
    """Threads that want the same thing at the same time share one call, and its outcome."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, Future[Any]] = {}

    def call(self, name: str, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            future = self._running.setdefault(name, mine)
        if future is mine:
            _fulfil(mine, work)
            with self._lock:
                del self._running[name]
        return future.result()


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:  # whoever waits for the result raises it
        future.set_exception(error)
