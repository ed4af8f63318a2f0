"""Spherical kernels ``L(t)`` with ``t = kappa (1 - x.mu) = kappa |x - mu|^2 / 2``.

This is the family of Remark 1 of Di Marzio, Fensore, Panzera and Taylor, with ``kappa = 1 / h^2``.
The von Mises-Fisher kernel is the member ``exp(-t)``, and the only one with closed forms.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions import von_mises_fisher
from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.quadrature import Function, RadialMass, angle_of, haversine, overlap

KernelLike: TypeAlias = "str | Kernel | Callable[[Floats], ArrayLike]"

# At this concentration the sphere under a kernel is flat to twelve digits.
FLAT_KAPPA = 1e14

_SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)
_PROBES = np.append(0.0, 2.0 ** np.arange(-30, 40, 1 / 16))
_CONVOLUTION_KNOTS = 96
_CONVOLUTION_QUANTILES = np.array([0.01, 0.5, 0.9, 0.99, 0.9999, 1 - 1e-10])


class Kernel:
    """A profile ``L`` and the integrals that make a density of it. See `get_kernel`.

    Attributes
    ----------
    name : str
    support : float
        The t from which ``L`` is zero in floating point, or infinity.
    """

    def __init__(self, name: str, function: Callable[[Floats], ArrayLike], support: float) -> None:
        self.name, self._function, self.support = name, function, support

    def __repr__(self) -> str:
        return f"Kernel({self.name!r})"

    def profile(self, t: ArrayLike) -> Floats:
        """``L(t)`` for t >= 0, with the shape of `t`."""
        values = np.asarray(t, dtype=np.float64)
        heights = np.reshape(self._function(np.minimum(values, self.support).ravel()), values.shape)
        return np.where(values < self.support, heights, 0.0)

    def log_profile(self, t: ArrayLike) -> Floats:
        """``log L(t)``; minus infinity beyond the support."""
        with np.errstate(divide="ignore"):
            return np.log(self.profile(t))

    def log_constant(self, dimension: int, kappa: ArrayLike) -> Floats:
        """Log of the factor that turns ``L(t)`` into a density, with the shape of `kappa`."""
        return -self._log_integrals(dimension, kappa)

    def log_roughness(self, dimension: int, kappa: ArrayLike) -> Floats:
        """``log v_0``, the integral of the squared density: equation (3)."""
        squared = self._log_integrals(dimension, kappa, power=2)
        return squared + 2 * self.log_constant(dimension, kappa)

    def log_moment(self, dimension: int, kappa: ArrayLike, order: float) -> Floats:
        """``log b_j``, the mean of the angle from the centre to the power j: equation (2)."""
        weighted = self._log_integrals(dimension, kappa, order=order)
        return weighted + self.log_constant(dimension, kappa)

    def self_convolution(self, dimension: int, kappa: float) -> Function:
        """The integral of the product of two kernels whose centres are t apart, OVER ``v_0``.

        Like a profile it is 1 at t = 0, since ``v_0`` can overflow: the integral itself is
        ``exp(log_roughness)`` times it. It is zero from ``4 * support``. Without a closed form it
        is interpolated from a table, to about 1e-4.
        """
        from scipy.interpolate import CubicSpline

        if kappa == 0:
            return np.ones_like
        squared = self._mass(dimension, kappa, power=2)
        inner, typical = squared.quantiles(np.array([1e-10, 0.5]), 1)
        edges = np.append(inner, self._mass(dimension, kappa).quantiles(_CONVOLUTION_QUANTILES, 1))
        widest = min(2 * edges[-1], np.pi)
        # In high dimensions two kernels part company long before their centres are a radius apart.
        scale = typical / dimension
        knots = scale * np.sinh(np.linspace(0, np.arcsinh(widest / scale), _CONVOLUTION_KNOTS))
        logs = overlap(
            lambda haversines: self.log_profile(2 * kappa * haversines),
            dimension,
            self._reach(dimension, kappa),
            edges,
            knots[1:],
        )
        spline = CubicSpline(knots, np.append(1.0, np.exp(logs - squared.log_total)))

        def convolution(t: Floats) -> Floats:
            angles = angle_of(t / (2 * kappa))
            return np.where(angles <= widest, np.maximum(spline(angles), 0.0), 0.0)

        return convolution

    def sample_versines(
        self, dimension: int, kappa: float, count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw ``1 - cos(angle from the centre)``."""
        return 2 * haversine(self._mass(dimension, kappa).quantiles(rng.random(count)))

    def equivalent_kappa(self, dimension: int, vmf_kappa: ArrayLike) -> Floats:
        """The kappa at which this kernel smooths like a von Mises-Fisher kernel (Remark 1).

        For large kappa, squared bias and variance are then the same multiple of that kernel's,
        so a kappa that is optimal for the one becomes optimal for the other.
        """
        own, vmf = (
            2 * kernel.log_moment(dimension, FLAT_KAPPA, 2)
            - kernel.log_roughness(dimension, FLAT_KAPPA)
            for kernel in (self, _VMF)
        )
        return np.asarray(vmf_kappa, dtype=np.float64) * math.exp((own - vmf) * 2 / (dimension + 3))

    def _reach(self, dimension: int, kappa: float) -> float:
        """The angle beyond which the kernel has no mass."""
        return float(angle_of(self.support / (2 * kappa))) if kappa > 0 else math.pi

    def _mass(self, dimension: int, kappa: float, power: int = 1, order: float = 0) -> RadialMass:
        def log_height(angles: Floats) -> Floats:
            return power * self.log_profile(2 * kappa * haversine(angles)) + order * np.log(angles)

        return RadialMass(log_height, dimension, self._reach(dimension, kappa))

    def _log_integrals(
        self, dimension: int, kappa: ArrayLike, power: int = 1, order: float = 0
    ) -> Floats:
        """Logs of the integral over the sphere of ``L^power angle^order``."""
        distinct, position = np.unique(np.asarray(kappa, dtype=np.float64), return_inverse=True)
        logs = np.array([self._mass(dimension, k, power, order).log_total for k in distinct])
        return np.asarray(logs[position]).reshape(np.shape(kappa))[()]


class _VonMisesFisherKernel(Kernel):
    def log_profile(self, t: ArrayLike) -> Floats:
        return -np.asarray(t, dtype=np.float64)

    def log_constant(self, dimension: int, kappa: ArrayLike) -> Floats:
        return log_peak_density(dimension, kappa)

    def log_roughness(self, dimension: int, kappa: ArrayLike) -> Floats:
        doubled = log_peak_density(dimension, np.multiply(kappa, 2))
        return 2 * log_peak_density(dimension, kappa) - doubled

    def self_convolution(self, dimension: int, kappa: float) -> Function:
        at_zero = log_peak_density(dimension, 2 * kappa)

        def convolution(t: Floats) -> Floats:
            # The product of the two is a von Mises-Fisher density of concentration `joint`.
            joint = np.sqrt(np.maximum(2 * kappa * (2 * kappa - t), 0.0))
            lost = 2 * kappa * t / np.maximum(2 * kappa + joint, _SMALLEST_NORMAL)
            return np.exp(at_zero - log_peak_density(dimension, joint) - lost)

        return convolution

    def sample_versines(
        self, dimension: int, kappa: float, count: int, rng: np.random.Generator
    ) -> Floats:
        return von_mises_fisher.sample_versines(dimension, kappa, count, rng)

    def equivalent_kappa(self, dimension: int, vmf_kappa: ArrayLike) -> Floats:
        return np.asarray(vmf_kappa, dtype=np.float64)[()]

    def _reach(self, dimension: int, kappa: float) -> float:
        # t has a gamma distribution of shape (d - 1) / 2, cut off at 2 kappa.
        return float(angle_of((dimension + 100) / kappa)) if kappa > 0 else math.pi


class _HalfGaussianKernel(Kernel):
    def log_profile(self, t: ArrayLike) -> Floats:
        return -np.square(np.asarray(t, dtype=np.float64))


def _exponential(t: Floats) -> Floats:
    return np.exp(-t)


def _falling(t: Floats) -> Floats:
    return 1 - t


def _half_gaussian(t: Floats) -> Floats:
    return np.exp(-t * t)


_VMF = _VonMisesFisherKernel("vmf", _exponential, math.inf)
KERNELS = {
    kernel.name: kernel
    for kernel in (
        _VMF,
        Kernel("uniform", np.ones_like, 1.0),
        Kernel("epanechnikov", _falling, 1.0),
        _HalfGaussianKernel(
            "half-gaussian", _half_gaussian, math.sqrt(-math.log(_SMALLEST_NORMAL))
        ),
    )
}


def _heights(function: Callable[[Floats], ArrayLike], t: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(t), dtype=np.float64).reshape(t.shape)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A kernel function must take an array of t and return an array of the same shape, "
            f"as lambda t: np.exp(-t) does. This one failed: {error}"
        ) from error


def _find_support(function: Callable[[Floats], ArrayLike]) -> float:
    """Check a user's profile, and find where it ends."""
    heights = _heights(function, _PROBES)
    wrong = ~(np.isfinite(heights) & (heights >= 0))
    if wrong.any():
        raise ValueError(
            f"A kernel must be finite and not negative, but L({_PROBES[wrong][0]:.3g}) is "
            f"{heights[wrong][0]:.3g}. Cut it off, for example with np.maximum(..., 0)."
        )
    if (
        not heights[1] > 0
        or heights[-1] >= heights[0]
        or np.diff(heights).max() > 1e-9 * heights[0]
    ):
        raise ValueError("A kernel must be positive near t = 0 and fall, never rise, as t grows.")
    if heights[-1] > 0:
        return math.inf
    first_zero = int(np.argmin(heights > 0))
    inside, outside = _PROBES[first_zero - 1 : first_zero + 1]
    while inside < (middle := (inside + outside) / 2) < outside:
        if _heights(function, np.array([middle]))[0] > 0:
            inside = middle
        else:
            outside = middle
    return float(outside)


def get_kernel(kernel: KernelLike) -> Kernel:
    """The kernel with this name, or with this vectorised function as its profile (named "custom").

    ==================  =====================
    ``"vmf"``           ``exp(-t)``
    ``"uniform"``       1 for t < 1
    ``"epanechnikov"``  ``1 - t`` for t < 1
    ``"half-gaussian"`` ``exp(-t^2)``
    ==================  =====================
    """
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Kernel("custom", kernel, _find_support(kernel))
    if not isinstance(kernel, str) or kernel not in KERNELS:
        names = ", ".join(f'"{name}"' for name in KERNELS)
        raise ValueError(f"kernel must be one of {names} or a function of t, not {kernel!r}.")
    return KERNELS[kernel]
