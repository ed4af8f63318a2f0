"""The ``spherelearn`` command. Modules here import NumPy and the like only inside commands."""

import gc
import signal
import sys


def main() -> None:
    """Run the command line."""
    from spherelearn.cli.app import app

    # Leaving by an exception removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Searching the imported libraries for garbage, while they load and again on leaving, would
    # take a fifth of a small job's time. Young objects are still collected.
    gc.set_threshold(5000, 10, 100)
    try:
        # On Windows, a quoted pattern of files would otherwise be expanded into many arguments.
        app(prog_name="spherelearn", windows_expand_args=False)
    finally:
        gc.freeze()
