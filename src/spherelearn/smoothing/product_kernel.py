"""The kernel on several directions: von Mises-Fisher's for each, or Watson's for an axis."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.distributions.round import turn_at_random
from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.distributions.watson import Watson, watson_log_peaks
from spherelearn.geometry.product import Product
from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.kernels import KERNELS, Kernel


def log_peak(product: Product, number: int, kappas: Floats) -> Floats:
    """The largest log density of one direction's kernel, at each of its own `kappas`."""
    dimension = product.dimensions[number]
    if product.is_folded(number):
        return watson_log_peaks(dimension, kappas / 2)
    return log_peak_density(dimension, kappas)


@dataclass
class ProductKernel(Kernel):
    """It is summed as ``"vmf"`` on the joined vector, but is a density on the product."""

    product: Product

    def __post_init__(self) -> None:
        super().__init__("vmf", KERNELS["vmf"].profile, math.inf)

    def log_profile(self, t: ArrayLike) -> Floats:
        return KERNELS["vmf"].log_profile(t)

    def equivalent_kappa(self, dimension: int, vmf_kappa: ArrayLike) -> Floats:
        return KERNELS["vmf"].equivalent_kappa(dimension, vmf_kappa)

    def log_constant(self, dimension: int, kappa: ArrayLike) -> Floats:
        each = np.outer(self.product.kappas(1.0), np.asarray(kappa))
        logs = [log_peak(self.product, j, kappas) for j, kappas in enumerate(each)]
        return np.asarray(np.sum(logs, axis=0)).reshape(np.shape(kappa))[()]

    def scatter(self, centres: Floats, kappa: float, rng: np.random.Generator) -> list[Floats]:
        """Each direction's unit rows, drawn from the kernels on these joined rows."""
        product, count = self.product, len(centres)
        parts = product.split(centres)
        for j, own in enumerate(product.kappas(kappa).tolist()):
            pole = np.eye(product.dimensions[j])[0]
            kernel = Watson(pole, own / 2) if product.is_folded(j) else VonMisesFisher(pole, own)
            steps = kernel.sample(count, rng)
            if product.axial[j]:
                steps *= rng.choice([-1.0, 1.0], (count, 1))
            sines = np.linalg.norm(steps[:, 1:], axis=1)
            parts[j] = turn_at_random(parts[j], steps[:, 0], sines, rng)
        return parts
