"""The kernels that have compiled code. Each is a function of ``t = kappa |x - y|^2 / 2``."""

VMF, HALF_GAUSSIAN, EPANECHNIKOV, UNIFORM = range(4)
SHAPES = {
    "vmf": VMF,
    "half-gaussian": HALF_GAUSSIAN,
    "epanechnikov": EPANECHNIKOV,
    "uniform": UNIFORM,
}
