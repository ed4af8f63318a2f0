"""Models saved in format 1 must open, whole, in every later release."""

import json
from pathlib import Path

import numpy as np
import pytest

import spherelearn as sl

FOLDER = Path(__file__).parent / "format_1"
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
