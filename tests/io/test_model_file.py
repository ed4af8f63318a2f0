import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import spherelearn as sl

X = pd.DataFrame(np.random.default_rng(0).normal(30, 9, (40, 2)), columns=["lat", "lon"])
SIDES = (X["lat"] > 30).to_numpy().astype(int)
NAMES = np.array(["été", "007"])[SIDES]


def answer(model):
    return getattr(model, "predict_proba", None) or model.score_samples


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("KernelDensity", {}),
        ("KernelClassifier", {"kappa": sl.Width(3), "priors": {"été": 0.3, "007": 0.7}}),
        ("KernelClassifier", {"kappa": np.array([50.0, 80.0]), "priors": (1, 2)}),
        ("KernelClassifier", {"per_class": True}),
        ("MultiscaleClassifier", {"priors": "equal"}),
        ("KentDiscriminant", {}),
        ("FisherDiscriminant", {}),
        ("BinghamDiscriminant", {}),
    ],
)
def test_round_trip(tmp_path, name, parameters):
    model = getattr(sl, name)(coordinates="latlon", **parameters).fit(X, NAMES)
    sl.save(model, tmp_path / "a")
    loaded = sl.load(tmp_path / "a")
    assert type(loaded) is type(model)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    np.testing.assert_allclose(answer(loaded)(X), answer(model)(X), atol=2e-6)
    sl.save(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "labels", [NAMES, NAMES.astype(object), SIDES.astype(np.int16), SIDES == 1, SIDES * 2.0]
)
def test_labels_keep_their_type(tmp_path, labels):
    model = sl.FisherDiscriminant(coordinates="latlon").fit(X, labels)
    sl.save(model, tmp_path / "a")
    loaded = sl.load(tmp_path / "a")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert loaded.classes_.dtype.kind == labels.dtype.kind
    assert loaded.feature_names_in_.tolist() == ["lat", "lon"]


@pytest.fixture
def saved(tmp_path):
    sl.save(sl.KernelClassifier(100, coordinates="latlon").fit(X, NAMES), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_what_cannot_be_saved(saved):
    model = sl.load(saved).set_params(kernel=lambda t: np.exp(-t))
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="`kernel` is a function"):
        sl.save(model, saved)
    with pytest.raises(ValueError, match="not fitted"):
        sl.save(sl.KernelClassifier(), saved)
    with pytest.raises(ValueError, match="not this dict"):
        sl.save({}, saved)
    assert saved.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"lat,lon\n", pickle.dumps(print), b"PK\x03\x04" * 20])
def test_a_foreign_file(saved, content):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match="not a spherelearn model"):
        sl.load(saved)


def test_a_newer_file(saved):
    rewrite(saved, lambda manifest: manifest.update(format_version=99))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        sl.load(saved)


def test_a_compressed_file_is_not_expanded(saved):
    rewrite(saved, lambda manifest: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="would expand"):
        sl.load(saved)


def test_cut_or_flipped_bytes_never_give_another_model(saved, rng):
    whole, expected = saved.read_bytes(), sl.load(saved).predict_proba(X)
    for place in rng.integers(50, len(whole), 60):
        saved.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="cut short"):
            sl.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        try:
            loaded = sl.load(saved)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            np.testing.assert_array_equal(loaded.predict_proba(X), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update({"class": "os.system"}),
        lambda manifest: manifest["fitted"].update(__class__=1),
        lambda manifest: manifest["fitted"].update(predict=1),
        lambda manifest: manifest["fitted"].pop("priors_"),
        lambda manifest: manifest["fitted"].update(copy_=manifest["fitted"]["priors_"]),
        lambda manifest: manifest["fitted"].update(reading_={"dict": []}),
        lambda manifest: manifest["fitted"].update(classes_=["a", "b"]),
        lambda manifest: manifest["fitted"]["priors_"].update(dtype="O"),
        lambda manifest: manifest["fitted"]["priors_"].update(shape=[10**12, 3]),
        lambda manifest: manifest["parameters"].update(coordinates="angle"),
        lambda manifest: manifest["parameters"].update(period="a"),
    ],
)
def test_an_inconsistent_file(saved, change):
    rewrite(saved, change)
    with pytest.raises(ValueError, match="damaged"):
        sl.load(saved)
