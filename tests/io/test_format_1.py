"""Models saved in format 1 must open, whole, in every later release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app

FOLDER = Path(__file__).parent / "format_1"
COMMANDS = FOLDER / "commands"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_gives_its_recorded_answers(name):
    model, answers = sl.load(FOLDER / f"{name}.model"), dict(EXPECTED[name])
    X = answers.pop("X")
    for method, recorded in answers.items():
        np.testing.assert_allclose(getattr(model, method)(X), recorded, rtol=0, atol=1e-6)
    if "predict_proba" in answers:
        assert model.classes_.tolist() == ["north", "south"]
        assert np.isfinite(model.predict_interval(X).standard_error).all()


@pytest.mark.parametrize("path", sorted(COMMANDS.glob("*.model")), ids=lambda path: path.stem)
def test_a_model_saved_by_a_command_reads_a_table_as_it_did(path, tmp_path):
    words = ["predict", path, COMMANDS / "queries.csv", "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    written, recorded = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(written, recorded, rtol=1e-5, atol=1e-6)
