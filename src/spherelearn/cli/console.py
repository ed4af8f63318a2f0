"""What a command shows: results on standard output; notices, progress and errors on the other.

Every command runs inside `reporting`, so it only raises ValueError for a user's mistake, logs its
notices, and prints with `say`, `print_table` or `print_json`.
"""

import json
import logging
import math
import os
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from spherelearn.runtime.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BEFORE_BARS = 1.0
_SECONDS_BETWEEN_LINES = 10.0
_INTERRUPTED = 130


def _printable(text: str, encoding: str | None) -> str:
    """Text from a user's file must not reach the terminal as escape sequences."""
    shown = _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
    return shown.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def say(text: str = "") -> None:
    """Print a result."""
    print(_printable(text, sys.stdout.encoding))


def notify(text: str) -> None:
    """Print a notice on standard error."""
    print(_printable(text, sys.stderr.encoding), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Print aligned columns: the first `left` flush left, the others flush right."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ]
        say("  ".join(cells).rstrip())


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: object) -> None:
    """Print strict JSON. NumPy values become plain ones, and NaN and infinity become null."""
    print(json.dumps(_plain(result), indent=2, default=str))


class _Notices(logging.Handler):
    """Prints each notice once, however many folds or batches give it."""

    def __init__(self) -> None:
        super().__init__()
        self._given: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._given:
            self._given.add(message)
            notify(f"Warning: {message}" if record.levelno >= logging.WARNING else message)


class _ProgressDisplay:
    """Bars on a terminal and an occasional line in a log; nothing at all for quick work."""

    def __init__(self) -> None:
        self._tasks: dict[str, tuple[int, int]] = {}
        self._bars: Progress | None = None
        self._shown: dict[str, TaskID] = {}
        self._on_terminal = sys.stderr.isatty()
        self._quiet_since = time.monotonic()

    def __call__(self, description: str, done: int, total: int) -> None:
        if done < total:
            self._tasks[description] = done, total
        else:
            self._tasks.pop(description, None)
        waited = time.monotonic() - self._quiet_since
        if not self._tasks:
            self.close()
        elif self._on_terminal and waited > _SECONDS_BEFORE_BARS:
            self._draw()
        elif waited > _SECONDS_BETWEEN_LINES:
            notify("; ".join(f"{name}: {a / b:.0%}" for name, (a, b) in self._tasks.items()))
            self._quiet_since = time.monotonic()

    def _draw(self) -> None:
        from rich import console, markup, progress

        if self._bars is None:
            self._bars = progress.Progress(
                console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bars.start()
        for name in self._shown.keys() - self._tasks.keys():
            self._bars.remove_task(self._shown.pop(name))
        for name, (done, total) in self._tasks.items():
            if name not in self._shown:
                self._shown[name] = self._bars.add_task(markup.escape(name))
            self._bars.update(self._shown[name], completed=done, total=total)

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()
            self._bars, self._shown = None, {}


def _explain(error: Exception) -> str:
    if isinstance(error, BrokenPipeError):
        return "The output was closed before everything was written."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try fewer rows, or a coarser grid."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _abandon_unwritable_output() -> None:
    """Otherwise Python tries again as it exits, and prints a second complaint."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reporting() -> Iterator[None]:
    """Show notices and progress, and turn a failure into one message and an exit status."""
    logger, handler, display = logging.getLogger("spherelearn"), _Notices(), _ProgressDisplay()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with listening(display), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            try:
                yield
                sys.stdout.flush()
            finally:
                display.close()
    except KeyboardInterrupt:
        notify("Interrupted.")
        raise typer.Exit(_INTERRUPTED) from None
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("SPHERELEARN_TRACEBACK"):
            raise
        notify(f"Error: {_explain(error)}")
        _abandon_unwritable_output()
        raise typer.Exit(1) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
