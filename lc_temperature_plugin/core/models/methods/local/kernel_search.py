"""Fitting the kernel: a coarse search for the sensor's blur and shift, and Gauss-Newton steps from there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, optimize

from ....algebra import on_idle_cores
from . import tuning
from .design import Design
from .features import Features, blurred
from .kernel import BLUR, SHIFT, Kernel
from .regression import Posterior, Term, projections
from .terms import GROUND
from .whitening import Whitener


def first_kernel(features: Features, whitener: Whitener, temperature: np.ndarray) -> Kernel:
    """The blur and whole-cell shift under which the classes, alike everywhere, explain most."""
    instrument = features.instrument
    _, highest, mean, deviation = instrument.prior
    start = mean.copy()
    start[BLUR] = mean[BLUR] or 0.3
    most = int(highest[1])
    shape = [fft.next_fast_len(size + most, real=True) for size in features.shape]
    maps = [np.nan_to_num(temperature), *features.slopes[: features.major]]
    transformed = np.array(on_idle_cores(lambda values: fft.rfft2(whitener(values), shape), maps, temperature.size))
    spectra, cross = transformed[1:], transformed[1:].conj() * transformed[0]
    frequencies, shifts = (np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1])), np.arange(-most, most + 1)
    # Sums over cells are taken over waves (Parseval). Most of a real transform's columns stand for two.
    counts = np.where(2 * np.arange(len(frequencies[1])) % shape[1], 2, 1) / np.prod(shape)
    waves = [np.exp(2j * np.pi * np.outer(shifts, along)) for along in frequencies]
    penalty = (shifts[:, None] ** 2 + shifts**2) / deviation[1] ** 2
    best, best_gain = start.copy(), 0.0
    for blur in start[BLUR], *(highest[0] * np.array([0.25, 0.5])):
        # The floor keeps the products clear of subnormal numbers, which are slow.
        vertical, horizontal = (np.exp(-2 * (np.pi * blur * along) ** 2).clip(1e-5) for along in frequencies)
        seen = (
            (spectra * np.outer(vertical, horizontal * counts**0.5).astype("f4")).view("f4").reshape(len(spectra), -1)
        )
        gram = (seen @ seen.T).astype("f8")
        moments = ((waves[0] * vertical).astype("c8") @ cross @ (waves[1] * horizontal * counts).T.astype("c8")).real
        gains = np.einsum("kij,kl,lij->ij", moments, np.linalg.pinv(gram, 1e-5), moments) - penalty
        best_gain = best_gain or gains[most, most] + tuning.SHIFT_GAIN
        if gains.max() > best_gain:
            down, across = shifts[list(np.unravel_index(gains.argmax(), gains.shape))]
            best[BLUR], best[SHIFT] = blur, (down * instrument.stretch, across / instrument.stretch)
            best_gain = gains.max()
    return Kernel.of(instrument, best)


class KernelStep(NamedTuple):
    """The posterior of the kernel's parameters near a fit, with the coefficients integrated out."""

    change: np.ndarray  # (parameter,): towards its mode, within the bounds
    gain: float  # the rise in the log posterior that this promises
    root: np.ndarray  # root.T @ root is its covariance
    pull: np.ndarray  # (parameter, coefficient): how the coefficients follow each parameter


def kernel_step(design: Design, solution: Posterior, inflation: float = 1.0, stated: bool = False) -> KernelStep:
    """`inflation` is the factor by which the errors' variance was raised for `solution`.

    Parameters that are held fixed add to the errors that are `stated`. A mere step does without them.
    """
    kernel, patches = design.form.kernel, design.patches
    count = len(kernel.parameters)
    varied = np.arange(count) if stated else kernel.instrument.free
    edge_effects = design.by_kind(solution.mean).get(("edge", 0), np.zeros((0, 1)))[:, 0].astype("f4")
    whitened = patches.whiten(
        design.measurement.derivatives(design.map_of(solution.mean, *GROUND), edge_effects, varied)
    )
    # A wider kernel needs larger effects. Their prior must not count against it, so the size of the fit is held.
    products = projections(
        [*design.terms, Term(design.target[..., None], 1), Term(whitened, 1)], whitened, patches.patterns
    )
    with_regressors, (with_target,), gram = np.split(products, np.cumsum([len(solution.mean), 1]))
    sizes, combination = np.zeros(count), np.zeros((count, 1 + len(varied)))
    sizes[varied] = gram[0, 1:] / (gram[0, 0] + 1e-30)
    combination[:, 0], combination[varied, 1:] = -sizes, np.eye(len(varied))
    absorbed = solution.root @ (with_regressors @ combination.T) / inflation
    lowest, highest, mean, deviation = kernel.instrument.prior
    values = np.array(kernel.parameters)
    curvatures, directions = np.linalg.eigh(combination @ gram @ combination.T / inflation - absorbed.T @ absorbed)
    precision = (directions * curvatures.clip(0)) @ directions.T + np.diag(deviation**-2.0)
    gradient = (
        combination @ (with_target - solution.mean @ with_regressors) / inflation - (values - mean) / deviation**2
    )
    factor = linalg.cholesky(precision)
    bounds = np.maximum(lowest - values, -2 * deviation) - 1e-9, np.minimum(highest - values, 2 * deviation) + 1e-9
    change = optimize.lsq_linear(factor, linalg.solve_triangular(factor, gradient, trans="T"), bounds, "bvls").x
    gain = change @ gradient - change @ precision @ change / 2
    pull = -absorbed.T @ solution.root - np.outer(sizes, design.only(solution.mean, *GROUND))
    doubted = precision + np.diag(kernel.doubt**-2.0 - deviation**-2.0)
    return KernelStep(change, float(gain), np.linalg.inv(linalg.cholesky(doubted)).T, pull)


def growth(design: Design, solution: Posterior, kernel: Kernel) -> float:
    """By how much the effects must grow to show as strongly through another kernel."""
    ground = design.map_of(solution.mean, *GROUND)
    now, then = on_idle_cores(
        lambda each: design.patches.whitener(blurred(ground, each.measured)).std(),
        (design.form.kernel, kernel),
        ground.size,
    )
    return float((now + 1e-9) / (then + 1e-9))
