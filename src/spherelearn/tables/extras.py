"""Libraries that are installed only with one of the package's extras."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, what: str) -> Any:
    """Import a module, or say how to install the `extra` that is needed for reading `what`."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise ImportError(
            f'Reading {what} needs the extra "{extra}": in a clone, pip install ".[{extra}]"'
        ) from None
