"""Fitting the kernel: a coarse search for the sensor's blur and shift, and Gauss-Newton steps from there."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, optimize, special

from ....algebra import on_idle_cores
from . import tuning
from .design import Design
from .features import Features, blurred
from .kernel import BLUR, ODDS, SHIFT, Kernel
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


class KernelDerivatives:
    """How a fit's whitened prediction changes with the kernel's parameters: the free ones, or those `varied`."""

    def __init__(self, design: Design, coefficients: np.ndarray, varied: np.ndarray | None = None) -> None:
        self._design = design
        self._varied = design.form.kernel.instrument.free if varied is None else varied
        edge_effects = design.by_kind(coefficients).get(("edge", 0), np.zeros((0, 1)))[:, 0].astype("f4")
        ground = design.map_of(coefficients, *GROUND)
        self._maps = design.patches.whiten(design.measurement.derivatives(ground, edge_effects, self._varied))

    def products(self, patches: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Their inner products with the regressors, the target and each other, over some of the patches."""
        design, maps = self._design, self._maps[patches]
        terms = [Term(term.features[patches], term.patterns) for term in design.terms]
        terms += [Term(design.target[patches][..., None], 1), Term(maps, 1)]
        return projections(terms, maps, design.patches.patterns[patches])

    def step(self, solution: Posterior, products: np.ndarray, inflation: float = 1.0) -> KernelStep:
        """A Gauss-Newton step. `inflation` is the factor by which the errors' variance was raised for `solution`."""
        design, varied, kernel = self._design, self._varied, self._design.form.kernel
        count = len(kernel.parameters)
        with_regressors, (with_target,), gram = np.split(products, np.cumsum([len(solution.mean), 1]))
        # A wider kernel needs larger effects. Their prior must not count against it, so the size of the fit is held.
        sizes, combination = np.zeros(count), np.zeros((count, 1 + len(varied)))
        sizes[varied] = gram[0, 1:] / (gram[0, 0] + 1e-30)
        combination[:, 0], combination[varied, 1:] = -sizes, np.eye(len(varied))
        absorbed = solution.standardised(with_regressors @ combination.T) / inflation
        lowest, highest, mean, deviation = kernel.instrument.prior
        values = np.array(kernel.parameters)
        information = combination @ gram @ combination.T / inflation - absorbed.T @ absorbed
        curvatures, directions = np.linalg.eigh(information)
        precision = (directions * curvatures.clip(0)) @ directions.T + np.diag(deviation**-2.0)
        gradient = combination @ (with_target - solution.mean @ with_regressors) / inflation
        gradient -= (values - mean) / deviation**2
        factor = linalg.cholesky(precision)
        target = linalg.solve_triangular(factor, gradient, trans="T")
        least, most = np.maximum(lowest - values, -2 * deviation), np.minimum(highest - values, 2 * deviation)

        def gain(change: np.ndarray) -> float:
            return float(change @ gradient - change @ precision @ change / 2)

        change = with_wide = optimize.lsq_linear(factor, target, (least - 1e-9, most + 1e-9), "bvls").x
        if len(wide := kernel.needing_evidence):
            # Odds cannot be negative, so weather could only add to an effect. Wide bells get a spike-and-slab prior.
            least[wide] = most[wide] = (lowest - values)[wide]
            without = optimize.lsq_linear(factor, target, (least - 1e-9, most + 1e-9), "bvls").x
            chance = special.expit(gain(with_wide) - gain(without) - tuning.WIDE_EVIDENCE)
            chance *= chance * (values + with_wide)[wide].sum() > tuning.LEAST_WIDE_ODDS
            change = without + chance * (with_wide - without)
        withheld = with_wide - change
        if 0 < gain(change) < tuning.LEAST_GAIN:
            change = 0 * change
        # What the data hints of, but the fit is not given, stays in doubt.
        hinted = replace(kernel, parameters=values + change + withheld)
        doubted = precision + np.diag(hinted.doubt**-2.0 - deviation**-2.0)
        root = np.vstack([np.linalg.inv(linalg.cholesky(doubted)).T, withheld])
        most_doubt = tuning.MOST_DOUBT + (values + change)[ODDS].sum()
        root[:, ODDS] *= most_doubt / max(float(np.linalg.norm(root[:, ODDS].sum(1))), most_doubt)
        pull = -solution.deviations(absorbed).T - np.outer(sizes, design.only(solution.mean, *GROUND))
        return KernelStep(change, gain(change), root, pull)


def kernel_step(design: Design, solution: Posterior) -> KernelStep:
    derivatives = KernelDerivatives(design, solution.mean)
    return derivatives.step(solution, derivatives.products())


def growth(design: Design, solution: Posterior, kernel: Kernel) -> float:
    """By how much the effects must grow to show as strongly through another kernel."""
    ground = design.map_of(solution.mean, *GROUND)
    now, then = on_idle_cores(
        lambda each: design.patches.whitener(blurred(ground, each.measured)).std(),
        (design.form.kernel, kernel),
        ground.size,
    )
    return float((now + 1e-9) / (then + 1e-9))
