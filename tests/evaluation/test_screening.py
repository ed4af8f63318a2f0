import numpy as np
import pytest

import spherelearn as sl
from spherelearn.evaluation.candidates import models_for_auto
from spherelearn.evaluation.sample import Sample

MEANS = sl.from_latlon([0, 20], [0, 10])


@pytest.mark.parametrize(
    ("classes", "tried"),
    [
        ([sl.VonMisesFisher(mean, 8) for mean in MEANS], set()),
        ([sl.SphericalCauchy(mean, 0.8) for mean in MEANS], {"cauchy"}),
        ([sl.PoissonKernel(mean, 0.8) for mean in MEANS], {"poisson"}),
        ([sl.Purkayastha(mean, 6) for mean in MEANS], {"purkayastha"}),
        ([sl.Watson(np.eye(5)[k], 9) for k in range(2)], {"watson"}),
    ],
)
def test_auto_also_tries_the_family_that_the_classes_come_from(classes, tried, rng):
    X, y = np.vstack([each.sample(500, rng) for each in classes]), np.repeat([0, 1], 500)
    scored = sl.fit_model("auto", X, y, axial=classes[0].axial).comparison.table.index
    assert set(scored) - {"multiscale", "kernel", "kent", "fisher", "majority"} == tried


def test_auto_spares_itself_the_other_families_when_classes_are_many_and_small(rng):
    X = sl.SphericalCauchy(MEANS[0], 0.8).sample(300, rng)
    assert "cauchy" in models_for_auto(Sample.read(X, np.arange(300) % 2))
    assert "cauchy" not in models_for_auto(Sample.read(X, np.arange(300) % 4))
