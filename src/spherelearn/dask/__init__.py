"""Fitting and prediction over Dask arrays and data frames. This needs the ``dask`` extra."""

from importlib.util import find_spec

if find_spec("dask") is None:
    raise ImportError('Partitioned data need the extra "dask": in a clone, pip install ".[dask]"')

from spherelearn.dask.fitting import fit
from spherelearn.dask.prediction import predict, predict_proba, score_samples

__all__ = ["fit", "predict", "predict_proba", "score_samples"]
