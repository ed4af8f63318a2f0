"""Models saved in any released format must open, whole, in every later release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app
from spherelearn.models.schema import FORMAT_VERSION

HERE = Path(__file__).parent


def saved(pattern):
    paths = sorted(HERE.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(HERE)) for p in paths])


def test_every_format_has_its_fixtures():
    folders = {path.parents[1].name for path in HERE.glob("format_*/commands/*.model")}
    assert folders == {f"format_{version}" for version in range(1, FORMAT_VERSION + 1)}


@saved("format_*/*.model")
def test_a_saved_model_gives_its_recorded_answers(path):
    model = sl.load(path)
    answers = json.loads(path.with_name("expected.json").read_text())[path.stem]
    X = answers.pop("X")
    for method, recorded in answers.items():
        np.testing.assert_allclose(getattr(model, method)(X), recorded, rtol=1e-7, atol=1e-6)


@saved("format_1/*.model")
def test_a_classifier_of_the_first_format_keeps_its_classes_and_intervals(path):
    answers = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = sl.load(path)
    assert hasattr(model, "classes_") == ("predict_proba" in answers)
    if "predict_proba" in answers:
        assert model.classes_.tolist() == ["north", "south"]
        assert np.isfinite(model.predict_interval(answers["X"]).standard_error).all()


@saved("format_*/commands/*.model")
def test_a_model_saved_by_a_command_reads_a_table_as_it_did(path, tmp_path):
    words = ["predict", path, path.with_name("queries.csv"), "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    written, recorded = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(written, recorded, rtol=1e-5, atol=1e-6)
