import errno
import json
import logging
import os
import subprocess
import sys

import numpy as np
import pytest
import typer

from spherelearn.cli import console
from spherelearn.cli.options import parse_priors
from spherelearn.runtime.progress import track


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "spherelearn", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn", "numba", "matplotlib"}


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (ValueError("Bad \x1b[2J."), 1, "Error: Bad \\x1b[2J.\n"),
        (OSError(errno.ENOSPC, "No space", "a.csv"), 1, "Error: a.csv: No space.\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_a_failure_is_one_message(capsys, failure, status, message):
    with pytest.raises(typer.Exit) as caught, console.reporting():
        raise failure
    assert (caught.value.exit_code, capsys.readouterr().err) == (status, message)


def test_a_closed_pipe_is_one_message():
    program = (
        "import typer; from spherelearn.cli.console import reporting, say\n"
        "def command(): say('a result')\n"
        "typer.run(reporting()(command))"
    )
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-c", program], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1
    assert result.stderr == b"Error: The output was closed before everything was written.\n"


def test_notices_and_progress_stay_out_of_the_results(capsys, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", -1)
    with console.reporting():
        for _ in range(2):
            logging.getLogger("spherelearn").info("A notice.")
        console.print_json({"a": np.array(list(track([1.0, np.nan], "Adding", 2)))})
    printed = capsys.readouterr()
    assert json.loads(printed.out) == {"a": [1, None]}
    assert printed.err.splitlines() == ["A notice.", "Adding: 0%", "Adding: 50%"]


def test_priors():
    assert parse_priors("a, b=0.2, c=0.8") == {"a, b": 0.2, "c": 0.8}
    for text in ["0.2,0.8", "a=x", "a=1,a=2", "a=1,b"]:
        with pytest.raises(ValueError, match="--priors takes"):
            parse_priors(text)
