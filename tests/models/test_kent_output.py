import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import spherelearn as sl


def test_the_standardised_form_can_be_a_named_frame(tmp_path):
    X, y = sl.TwoGroupKent(50, 20, theta=30, phi=45).sample((30, 30), rng=0)
    X = pd.DataFrame(X, columns=list("xyz"), index=range(100, 160))
    model = sl.KentDiscriminant().set_output(transform="pandas")
    frame = clone(model).fit_transform(X, y)
    assert list(frame) == ["major", "minor", "mean"]
    assert frame.index.equals(X.index)
    pipeline = make_pipeline(model, StandardScaler()).fit(X, y)
    assert list(pipeline.get_feature_names_out()) == list(frame)
    sl.save(model, tmp_path / "kent.model")
    assert (sl.load(tmp_path / "kent.model").predict(X) == model.predict(X)).all()
    for name in ("transform", "fit_transform", "get_feature_names_out", "set_output"):
        assert not hasattr(sl.KentDiscriminant("separate"), name)
