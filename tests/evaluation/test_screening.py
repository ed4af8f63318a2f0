import numpy as np
import pytest

import spherelearn as sl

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
