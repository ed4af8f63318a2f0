"""The forecast study beside a dense NumPy version of the paper's four rules."""

import subprocess
import sys

import numpy as np
from scipy.optimize import minimize_scalar

import spherelearn as sl
from benchmarks.harness import check, data_folder, faster, seconds

FILE = "climate/gistemp_on_equal_area_1949_1981.nc"


def posterior(log_kernel, labels, log_kappa, scratch):
    np.exp(np.multiply(log_kernel, np.exp(log_kappa), out=scratch), out=scratch)
    sums = scratch @ np.column_stack([labels, np.ones(len(labels))])
    return sums[:, 0] / sums[:, 1]


def likeliest(log_kernel, labels, truth, scratch):
    def loss(log_kappa):
        own = np.abs(1 - truth - posterior(log_kernel, labels, log_kappa, scratch))
        return -np.log(np.maximum(own, 1e-15)).sum()

    # About as precise as ours, and over a range in which the kernel never underflows.
    return minimize_scalar(loss, bounds=np.log([0.25, 350]), options={"xatol": 0.03}).x


def dense_study(field, rows, size):
    """The mean errors of the majority rule, both selectors and the nearest neighbour."""
    rng, scratch = np.random.default_rng(0), np.empty((size, size))
    quarters = field.values[rows].reshape(len(rows) // 3, -1)

    def draw(values):
        chosen = rng.choice(np.flatnonzero(np.isfinite(values)), size, replace=False)
        return field.points[chosen % len(field.points)], (values[chosen] >= 0).astype(float)

    errors = []
    for first in range(len(quarters) - 2):
        (previous, was), (current, now), (future, truth) = map(draw, quarters[first : first + 3])
        within, ahead = current @ current.T - 1, future @ current.T - 1
        np.fill_diagonal(within, -np.inf)
        log_kappas = (
            likeliest(within, now, now, scratch),
            likeliest(current @ previous.T - 1, was, now, scratch),
        )
        kernels = [posterior(ahead, now, log_kappa, scratch) >= 0.5 for log_kappa in log_kappas]
        guesses = [now.mean() >= 0.5, *kernels, now[ahead.argmax(axis=1)]]
        errors.append([np.mean(guess != truth) for guess in guesses])
    return np.mean(errors, axis=0)


def run(end="1980-06", size=2000):
    if (folder := data_folder()) is None:
        return
    field, results = sl.read_field(folder / FILE), {}
    rows = field.rows_between("1950-01", end)

    def ours(**options):
        results["ours"] = sl.forecast(field, start="1950-01", end=end, sample_size=size, **options)

    peer = seconds(lambda: results.update(peer=dense_study(field, rows, size)), repeats=1)
    faster(
        "The paper's four rules, against dense NumPy",
        seconds(lambda: ours(paper_only=True)),
        peer,
        10,
    )
    options = f"--start 1950-01 --end {end} --sample-size {size} --paper-only".split()
    command = sys.executable, "-m", "spherelearn", "forecast", folder / FILE, *options
    whole = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    faster("The same as a command, with start-up and reading", whole, peer)
    check("All six rules (seconds)", seconds(ours, repeats=1))
    dense = dict(zip(results["ours"].error, results["peer"], strict=False))
    for rule, error in results["ours"].error.items():
        check(f"Error, {rule}", error, detail=f"dense {dense[rule]:.4g}" if rule in dense else "")
    for rule, kappa in results["ours"].kappa.items():
        check(f"Mean kappa, {rule}", kappa)
