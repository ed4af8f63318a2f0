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


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, reporting each as done once the caller asks for the next."""
    listener = _listener.get()
    if listener is None:
        yield from items
        return
    try:
        for done, item in enumerate(items):
            listener(description, done, total)
            yield item
    finally:
        listener(description, total, total)
