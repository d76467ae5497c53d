"""Spill-over: how much of a cell's effect lands on its neighbours, how far and in which direction."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize, special

from .noise import Whitener

RADIUS = 10  # cells
SIDE = 2 * RADIUS + 1
_DOWN, _ACROSS = np.indices((SIDE, SIDE)) - float(RADIUS)
OWN = ((_DOWN == 0) & (_ACROSS == 0)).astype(float)
MOST_TILES = 120  # the most informative tiles, which settle the spill-over

# A plume's parameters, each with its lowest value, highest value, prior mean and prior spread.
# The reach stops well inside a tile, where the background could pass for spill-over.
_PLUME_LOWER, _PLUME_UPPER, _PLUME_MEAN, _PLUME_SPREAD = np.array([
    (np.log(0.3), np.log(4.0), np.log(1.8), 0.6),  # log of the reach in cells
    (1, 2, 1.5, 0.4),  # how it falls off: 1 exponentially, 2 as a bell
    (-6, 6, 0, 1.0), (-6, 6, 0, 1.0),  # its peak's shift down and across, in cells
    (-2, 2, 0, 0.5), (-2, 2, 0, 0.5),  # how far its tail leans down and across
    (-1, 1, 0, 0.25), (-1, 1, 0, 0.25),  # how oblong it is along the axes and along the diagonals
]).T  # fmt: skip
# The parameters: the part sent, a plume, the second plume's part of that, and the second plume.
_LOWER = np.array((0, *_PLUME_LOWER, 0, *_PLUME_LOWER))
_UPPER = np.array((1, *_PLUME_UPPER, 1, *_PLUME_UPPER))
_MEAN = np.array((0.3, *_PLUME_MEAN, 0.5, *_PLUME_MEAN))
_SPREAD = np.array((0.35, *_PLUME_SPREAD, 0.35, *_PLUME_SPREAD))
# How many of the parameters are free, and the fall in χ² that each step must bring.
ROUND, DRIFTING, DOUBLE = 3, 9, 18
_GAIN_NEEDED = {ROUND: 0.0, DRIFTING: 17.0, DOUBLE: 22.0}
NO_SPILL_ODDS = -1.0  # in χ²: some spill-over is likelier than none


def _plume(parameters: np.ndarray) -> np.ndarray:
    log_reach, fall, down, across, lean_down, lean_across, stretch, skew = parameters.tolist()
    rows, columns = _DOWN[:, :1] - down, _ACROSS[:1] - across
    shape = math.hypot(stretch, skew) + 1e-12
    plain, oblong = math.cosh(2 * shape), math.sinh(2 * shape) / shape
    squares = (plain + oblong * stretch) * rows**2 + (plain - oblong * stretch) * columns**2
    distance = np.sqrt(squares + 2 * oblong * skew * rows * columns + 0.01)  # rounded at the peak, to be smooth
    lean = (lean_down * rows + lean_across * columns) / math.sqrt(
        plain + oblong * shape + lean_down**2 + lean_across**2
    )
    # The scale at which the standard deviation along an axis is the reach, however the plume falls off.
    scale = math.exp(log_reach) * math.sqrt(2 * math.gamma(2 / fall) / math.gamma(4 / fall))
    values = np.exp(-(((distance - lean).clip(0) / scale) ** fall))
    return values / values.sum()


_COARSE_PLUMES = np.array([
    (np.log(reach), 1.8, down, across, 0, 0, 0, 0)
    for reach, offsets in ((0.7, range(-3, 4)), (1.3, range(-5, 6)), (2.5, range(-4, 5, 2)))
    for down in offsets
    for across in offsets
])  # fmt: skip
_COARSE_KERNELS = np.stack([_plume(plume).ravel() for plume in _COARSE_PLUMES])


@dataclass(frozen=True)
class Spill:
    parameters: np.ndarray
    free: int = ROUND

    @classmethod
    def none(cls) -> Spill:
        parameters = _MEAN.copy()
        parameters[[0, DRIFTING]] = 0
        return cls(parameters)

    @classmethod
    def round(cls, sent: float, reach: float) -> Spill:
        return cls(np.concatenate([(sent, np.log(reach)), cls.none().parameters[2:]]))

    @property
    def sent(self) -> float:
        """The part of an effect that is spread."""
        return float(self.parameters[0])

    @property
    def spread(self) -> np.ndarray:
        """Where the spread part lands. Sums to 1."""
        first, second = _plume(self.parameters[1:DRIFTING]), self.parameters[DRIFTING]
        return first if second == 0 else (1 - second) * first + second * _plume(self.parameters[DRIFTING + 1 :])

    @property
    def kernel(self) -> np.ndarray:
        """Where the whole effect lands."""
        return (1 - self.sent) * OWN + self.sent * self.spread

    @property
    def drift(self) -> tuple[float, float]:
        """The spread's centre, in cells down and across."""
        return float((self.spread * _DOWN).sum()), float((self.spread * _ACROSS).sum())

    @property
    def reach(self) -> float:
        """The spread's standard deviation along one axis, in cells."""
        down, across = self.drift
        return float(np.sqrt((self.spread * ((_DOWN - down) ** 2 + (_ACROSS - across) ** 2)).sum() / 2))

    @property
    def prior_spread(self) -> np.ndarray:
        """Of the parameters whose uncertainty counts: a drift that was too weak to show may still be there."""
        return _SPREAD[: max(self.free, DRIFTING)]

    def spread_slopes(self) -> np.ndarray:
        """The spread's derivative (parameter, row, column) by each of those parameters."""
        steps = 1e-5 * np.eye(len(self.parameters))[: len(self.prior_spread)]
        return np.stack([Spill(self.parameters + step).spread - self.spread for step in steps]) / 1e-5


def learn_spill(
    local: np.ndarray, target: np.ndarray, background: np.ndarray, whitener: Whitener, start: Spill
) -> Spill:
    """The spill-over under which the cells' own effects `local` best explain the map `target`.

    The maps in `background`, whose coefficients have prior variance 1, compete with it.
    """
    gram, moment = _stencil_regression(local, target, background, whitener)
    factor = linalg.cholesky(gram + (1e-7 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram)))
    projected = linalg.solve_triangular(factor, moment, trans="T")

    def fit(guess: np.ndarray, free: int) -> tuple[float, Spill]:
        def misfit(values: np.ndarray) -> np.ndarray:
            predicted = factor @ Spill(np.concatenate([values, guess[free:]])).kernel.ravel()
            # The effects are refitted afterwards, so their size is free here, and their sign too:
            # seen through a kernel in the wrong place, an effect can look like its opposite.
            size = predicted @ projected / (predicted @ predicted)
            return np.concatenate([size * predicted - projected, (values - _MEAN[:free]) / _SPREAD[:free]])

        if not free:
            return float((misfit(guess[:0]) ** 2).sum()), Spill(guess)
        inside = guess[:free].clip(_LOWER[:free] + 1e-2, _UPPER[:free] - 1e-2)
        bounds = _LOWER[:free], _UPPER[:free]
        tolerance = 0.2 / max(projected @ projected, 200)
        result = optimize.least_squares(misfit, inside, bounds=bounds, ftol=tolerance, xtol=1e-3, max_nfev=25)
        return 2 * result.cost, Spill(np.concatenate([result.x, guess[free:]]), free)

    without, best = fit(Spill.none().parameters, 0)
    lowest, previous, needed = np.inf, best, 0.0
    for free, gain in _GAIN_NEEDED.items():
        guesses = [_guess(previous, free, gram, moment), *[start.parameters] * (start.free == free)]
        if free == DRIFTING and start.free != free:
            guesses.append(previous.parameters)
        cost, previous = min((fit(guess, free) for guess in guesses), key=lambda pair: pair[0])
        needed += gain
        if cost < lowest - needed:
            lowest, best, needed = cost, previous, 0.0
        elif free == DRIFTING and lowest > without - 50:
            break
    # Weak evidence for any spill-over earns only part of it.
    believed = special.expit((without - lowest - NO_SPILL_ODDS) / 2)
    return replace(best, parameters=np.append(best.sent * believed, best.parameters[1:]))


def _guess(simpler: Spill, free: int, gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """Where to start: with the one plume, of a coarse set, that adds most to what there is."""
    guess = simpler.parameters.copy()
    if free == ROUND:
        guess[0] = 0.4
        return guess
    kernels, present = _COARSE_KERNELS, (simpler.kernel if free == DOUBLE else OWN).ravel()
    overlap = kernels @ gram @ present / (present @ gram @ present + 1e-300)
    novel = kernels - np.outer(overlap, present)
    sizes = novel @ moment / (((novel @ gram) * novel).sum(1) + 1e-300)
    rest = present @ moment / (present @ gram @ present + 1e-300) - sizes * overlap
    # A plume must not work against the rest of the kernel.
    best = np.argmax(sizes * (novel @ moment) * (sizes * (sizes + 10 * rest) > 0))
    part = np.clip(abs(sizes[best]) / (abs(sizes[best]) + abs(rest[best]) + 1e-300), 0.1, 0.95)
    if free == DOUBLE:
        guess[DRIFTING:] = (part, *_COARSE_PLUMES[best])
    else:
        guess[:DRIFTING] = (part, *_COARSE_PLUMES[best])
    return guess


def _stencil_regression(
    local: np.ndarray, target: np.ndarray, background: np.ndarray, whitener: Whitener
) -> tuple[np.ndarray, np.ndarray]:
    """The normal equations of `target` on every shifted copy of `local`, with the background integrated out."""
    size = whitener.size
    information = (whitener(local[None]) ** 2).sum((0, 2))
    targets = whitener.tiled(np.concatenate([target[None], background], dtype="f4"))
    padding = [(RADIUS, RADIUS + -length % size) for length in local.shape]
    padded = np.pad(local.astype("f4"), padding, mode="symmetric")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, (SIDE, SIDE))[..., ::-1, ::-1]
    products = np.zeros((SIDE**2 + len(targets),) * 2)
    for index in np.argsort(-information)[:MOST_TILES]:
        row, column = (size * position for position in divmod(whitener.tiles[index], shifted.shape[1] // size))
        copies = shifted[row : row + size, column : column + size].reshape(size * size, -1)
        whitened = whitener.tile(index, np.vstack([copies.T, targets[:, index]])).astype("f8")
        products += whitened @ whitened.T
    own, rest = np.s_[: SIDE**2 + 1], np.s_[SIDE**2 + 1 :]
    absorbed = np.linalg.solve(products[rest, rest] + np.eye(len(background)), products[rest, own])
    products = products[own, own] - products[own, rest] @ absorbed
    return products[:-1, :-1], products[:-1, -1]
