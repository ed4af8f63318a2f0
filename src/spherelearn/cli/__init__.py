"""The ``spherelearn`` command. Modules here import NumPy and the like only inside commands."""

import signal
import sys


def main() -> None:
    """Run the command line."""
    from spherelearn.cli.app import app

    # Leaving by an exception removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="spherelearn")
