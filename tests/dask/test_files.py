import dask
import numpy as np

import spherelearn as sl
from spherelearn.dask.files import predict_files
from spherelearn.tables.folders import list_files
from spherelearn.tables.reader import make_request


def test_predictions_keep_a_format_whose_ending_is_in_capitals(tmp_path, rng):
    model = sl.FisherDiscriminant(coordinates="latlon")
    model.fit(rng.normal(30, 5, (20, 2)), np.arange(20) % 2)
    (tmp_path / "A.TSV").write_text("lat\tlon\n30\t31\n")
    with dask.config.set(scheduler="synchronous"):
        predict_files(model, list_files(tmp_path), tmp_path / "out", make_request(), None)
    assert (tmp_path / "out" / "A.TSV").read_text().startswith("lat\tlon\tpredicted")
