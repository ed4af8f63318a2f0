"""Run the named suites, or all of them. A suite is a module here with a `run()` function."""

import argparse
import importlib
from pathlib import Path

SUITES = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    for suite in parser.parse_args().suites or SUITES:
        name, _, part = suite.partition(".")
        print(f"\n== {suite}", flush=True)
        getattr(importlib.import_module(f"benchmarks.bench_{name}"), part or "run")()
