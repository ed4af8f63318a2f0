"""Reports of long work. The library is silent until a caller installs a listener."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Listener: TypeAlias = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call ``listener(description, done, total)`` as work inside the block advances.

    Tasks nest. Each starts with ``done == 0`` and ends with ``done == total``.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(description: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, how far a task has come."""
    if (listener := _listener.get()) is not None:
        listener(description, done, total)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, reporting each as done once the caller asks for the next."""
    try:
        for done, item in enumerate(items):
            report(description, done, total)
            yield item
    finally:
        report(description, total, total)
