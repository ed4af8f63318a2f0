"""The log densities of the parametric classes, which are all quadratic in the point."""

from dataclasses import dataclass

import numpy as np

from spherelearn.geometry.transport import exponential, frame_at, in_frame, length
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import spans

# Expanding the square leaves an error of 1e-16 times the form, so tighter classes do not expand.
_LARGEST_EXPANDED_FORM = 1e7
_BLOCK_VALUES = 1 << 16
_CONTOUR_GRID = 400
_POLISHING_STEPS = 4


@dataclass(frozen=True)
class QuadraticForms:
    """For each class, the fall in log density from its peak: ``(x - mode)' form (x - mode)``.

    Attributes
    ----------
    modes : array of shape (classes, d)
    forms : array of shape (classes, d, d), or (classes, 1, 1) for multiples of the identity
    axial : bool
        Whether the forms vanish along their modes, so that x and -x are alike.
    """

    modes: Floats
    forms: Floats
    axial: bool = False

    def scores(self, points: Floats, peaks: Floats) -> Floats:
        """``peak - fall`` for each point and class; (n, classes), with contiguous columns."""
        if self.forms.shape[-1] == 1:
            twice = 2 * self.forms[:, 0]
            scores = (twice * self.modes) @ points.T
            scores += peaks[:, None] - twice
        else:
            scores = self._expanded(points, peaks)
        for tight in np.flatnonzero(np.abs(self.forms).max(axis=(1, 2)) > _LARGEST_EXPANDED_FORM):
            scores[tight] = peaks[tight] - self._fall(points, int(tight))[0]
        return scores.T

    def _expanded(self, points: Floats, peaks: Floats) -> Floats:
        """One product of the monomials of the points with the coefficients of the classes."""
        count, dimension = points.shape
        rows, columns = np.triu_indices(dimension)
        pulls = in_frame(self.modes, self.forms)
        squares = self.forms[:, rows, columns] * np.where(rows == columns, 1, 2)
        coefficients = np.hstack([2 * pulls, -squares])
        constants = (peaks - np.vecdot(pulls, self.modes))[:, None]
        scores = np.empty((len(peaks), count))
        for span in spans(count, _BLOCK_VALUES // coefficients.shape[1]):
            monomials = np.empty((coefficients.shape[1], span.stop - span.start))
            monomials[:dimension] = points[span].T
            for product, i, j in zip(monomials[dimension:], rows, columns, strict=True):
                np.multiply(monomials[i], monomials[j], out=product)
            np.matmul(coefficients, monomials, out=scores[:, span])
            scores[:, span] += constants
        return scores

    def _fall(self, points: Floats, index: int) -> tuple[Floats, Floats]:
        """One class's fall, from differences that keep their digits, and half its gradient."""
        mode, form = self.modes[index], self.forms[index]
        nearer = np.copysign(1, points @ mode)[:, None] * mode if self.axial else mode
        offsets = points - nearer
        pulls = offsets * form if form.size == 1 else offsets @ form
        return np.einsum("ij,ij->i", pulls, offsets), pulls

    def level_curves(self, first: int, second: int, level: float) -> list[Floats]:
        """The closed curves on the sphere where the first fall exceeds the second by `level`."""
        from contourpy import contour_generator

        def excess(points: Floats) -> tuple[Floats, Floats]:
            (fall, pull), (other, other_pull) = (self._fall(points, i) for i in (first, second))
            return fall - other - level, 2 * (pull - other_pull)

        # The sphere is drawn on a disc, magnified around the tighter class to show small curves.
        tighter = max(first, second, key=lambda index: np.trace(self.forms[index]))
        mode = self.modes[tighter]
        width = (1 + np.trace(self.forms[tighter])) ** -0.5

        def on_sphere(places: Floats) -> Floats:
            radii = length(places)
            angles = width * np.sinh(np.minimum(radii, 1) * np.arcsinh(np.pi / width))
            return exponential(mode, places * (angles / radii) @ frame_at(mode)[:, :2].T)

        axis = np.linspace(-1.01, 1.01, _CONTOUR_GRID)
        values, _ = excess(on_sphere(np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)))
        contours = contour_generator(axis, axis, values.reshape(axis.size, -1)).lines(0)
        curves = []
        for contour in contours:
            curve = on_sphere(np.asarray(contour, dtype=np.float64))
            for _ in range(_POLISHING_STEPS):
                residuals, slopes = excess(curve)
                slopes -= np.vecdot(slopes, curve)[:, None] * curve
                curve = exponential(curve, -residuals[:, None] * slopes / length(slopes) ** 2)
            curves.append(curve)
        return curves
