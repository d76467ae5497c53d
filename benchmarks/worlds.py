"""Simulated worlds of fields and woodlots, each with one difficulty and a known effect of land cover."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

import numpy as np
from scipy import ndimage, signal, spatial

PERIODS = ("DJF", "JJA")
PIXELS = 6  # along a cell
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "straight": lambda share: share,
    "saturating": lambda share: (1 - np.exp(-3 * share)) / (1 - np.exp(-3)),
    "threshold": lambda share: 0.5 + np.tanh(5 * (share - 0.5)) / 2 / np.tanh(2.5),
}


@dataclass(frozen=True)
class Difficulty:
    cells: int = 120  # along a side
    classes: int = 6
    one_date: bool = False
    strength: float = 1.0  # °C: the spread of the classes' temperatures
    variation: str = "mild"  # of effects over space: mild, gradual, front, ring or patchy
    shape: str = "straight"  # of the response of every other class
    spillover: float = 0.3  # the part of an effect that lands elsewhere
    reach: float = 0.8  # cells: the length over which the spill-over falls to 1/e
    wind: float = 0.0  # from 0 to 1: how much further it goes downwind
    weather: float = 0.7  # °C
    coincidence: float = 0.0  # °C of weather that follows where the land changed
    coincidence_reach: float = 8.0  # cells
    noise: float = 0.12  # °C
    noise_reach: float = 0.0  # cells
    gaps: float = 0.0  # the part under cloud; as much again is sea
    outliers: float = 0.0  # the part of the temperatures that are wrong by several degrees
    mislabelled: float = 0.0  # the part of each map's pixels
    upsampled: int = -1  # the order of a tenfold interpolation of the temperatures
    rare: bool = False  # one class is rare, and two others always come together
    relief: float = 0.0  # °C due to elevation, which also steers land cover
    quantity: str = ""
    cell: float = 1000.0  # metres
    parcel: float = 0.5  # cells in a field or woodlot
    blur: float = 0.0  # cells: the sensor's
    shift: tuple[float, float] = (0.0, 0.0)
    interaction: float = 0.0  # °C for the product of the first two classes' shares
    uneven: float = 0.0  # the standard deviation of the log of the noise, from place to place


SURFACE = "daytime surface"
DIFFICULTIES = {
    "coinciding weather": Difficulty(coincidence=0.6),
    "calm": Difficulty(weather=0.1, noise=0.04, spillover=0),
    "gradual sign change": Difficulty(variation="gradual", weather=0.3),
    "front": Difficulty(variation="front", weather=0.3),
    "ring-shaped front": Difficulty(variation="ring", weather=0.3),
    "patchy effects": Difficulty(variation="patchy", weather=0.3),
    "saturating": Difficulty(shape="saturating", weather=0.3),
    "threshold": Difficulty(shape="threshold", weather=0.3),
    "wind": Difficulty(spillover=0.7, reach=0.8, wind=0.7, weather=0.3),
    "wide spill-over": Difficulty(spillover=0.6, reach=1.6),
    "clouds and coast": Difficulty(gaps=0.25),
    "outliers": Difficulty(outliers=0.04),
    "mislabelled pixels": Difficulty(mislabelled=0.06),
    "correlated noise": Difficulty(noise=0.25, noise_reach=1.2),
    "upsampled, nearest": Difficulty(cells=72, upsampled=0),
    "upsampled, bilinear": Difficulty(cells=72, upsampled=1),
    "upsampled, cubic": Difficulty(cells=72, upsampled=3, one_date=True),
    "rare and collinear": Difficulty(classes=9, rare=True),
    "44 classes": Difficulty(classes=44, cells=160),
    "patchy, 90,000 cells": Difficulty(cells=300, variation="patchy", weather=0.3),
    "529 cells": Difficulty(cells=23),
    "a million cells": Difficulty(cells=1000),
    "one date": Difficulty(one_date=True, weather=1.5, noise=0.3, spillover=0.5),
    "one date, front": Difficulty(one_date=True, weather=1.0, noise=0.2, variation="front"),
    "one date, mountains": Difficulty(one_date=True, relief=3.0, noise=0.2),
    "sensor out of register": Difficulty(quantity=SURFACE, one_date=True, spillover=0, blur=0.5, shift=(1.3, -0.7)),
    "blurred sensor": Difficulty(quantity=SURFACE, spillover=0.15, reach=2, blur=1.1, parcel=2),
    "30 m cells": Difficulty(
        quantity=SURFACE, one_date=True, cells=240, cell=30, parcel=60, spillover=0.2, reach=4, blur=2.3,
        shift=(1, 0.5), noise=0.3, noise_reach=2,
    ),
    "air, far-reaching": Difficulty(quantity="air", one_date=True, spillover=0.6, reach=3),
    "interacting classes": Difficulty(interaction=3, weather=0.3),
    "uneven noise": Difficulty(uneven=1.0),
    "all at once": Difficulty(
        variation="front", shape="saturating", spillover=0.5, wind=0.5, coincidence=0.4, noise_reach=0.7, gaps=0.1,
        outliers=0.02, mislabelled=0.03,
    ),
    "no effect": Difficulty(strength=0, coincidence=0.6, noise_reach=0.8, outliers=0.02),
    "no effect, one date": Difficulty(strength=0, one_date=True, coincidence=0.6, noise_reach=0.8),
    "no effect, close weather": Difficulty(strength=0, one_date=True, coincidence=1, coincidence_reach=5, weather=0.3),
}  # fmt: skip


class World:
    """Shares are (row, column, class), temperatures and effects (period, row, column)."""

    def __init__(self, difficulty: Difficulty, seed: int, maps: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """`maps` are class indices at two dates, PIXELS to a cell; without them, they are simulated too."""
        self.difficulty, self.random = difficulty, np.random.default_rng(seed)
        self.size = difficulty.cells
        self.elevation = self.rough_field(1.6)
        first, second = maps or self._draw_maps()
        self.true_before, self.true_after = self._shares(first), self._shares(second)
        self.sea = (
            self.smooth_field(self.size / 6) > 2.5 - 7 * difficulty.gaps
            if difficulty.gaps
            else np.zeros((self.size,) * 2, bool)
        )
        self.before, self.after = (
            np.where(self.sea[..., None], np.nan, self._shares(self._mislabel(classes))) for classes in (first, second)
        )
        self.levels, self.pattern = self._draw_levels()
        self.kernel = self._draw_kernel()
        self.temperature = self._draw_temperature()
        self.source, self.target, part = self._draw_scenario(first, second)
        # Every method sees the scenario on the map, errors and all; the truth is what it does to the land.
        source, target = np.eye(difficulty.classes, dtype="f4")[[self.source, self.target]]
        self.amount, true_amount = (part * np.nansum(shares * source, -1) for shares in (self.after, self.true_after))
        self.change = self.amount[..., None] * (target - source)
        self.truth = self.effect(self.true_after, self.true_after + true_amount[..., None] * (target - source))

    def smooth_field(self, scale: float) -> np.ndarray:
        return self._filtered(lambda frequency: np.exp(-2 * (np.pi * scale * frequency) ** 2))

    def rough_field(self, slope: float) -> np.ndarray:
        """A field with detail at every scale, as weather and relief have."""
        return self._filtered(lambda frequency: (frequency**2 + 1 / 100**2) ** (-slope / 2))

    def _filtered(self, amplitude: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        side = self.size + min(self.size, 200)  # cut from a larger field, so that it does not wrap around
        frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
        spectrum = np.fft.rfft2(self.random.standard_normal((side, side))) * amplitude(frequency)
        values = np.fft.irfft2(spectrum, (side, side))[: self.size, : self.size]
        return (values - values.mean()) / values.std()

    def _draw_maps(self) -> tuple[np.ndarray, np.ndarray]:
        """Parcels with regional preferences, some converted around hot spots."""
        classes, random = self.difficulty.classes, self.random
        centres = random.uniform(0, self.size, (int(self.size**2 / self.difficulty.parcel), 2))
        pixels = (np.indices((self.size * PIXELS,) * 2, "f4").reshape(2, -1).T + 0.5) / PIXELS
        parcel = spatial.cKDTree(centres).query(pixels, workers=-1)[1].reshape(self.size * PIXELS, -1)
        cell = tuple(centres.T.astype(int))
        liking = np.stack([1.3 * self.rough_field(1.2)[cell] for _ in range(classes)], axis=1)
        liking += np.linspace(0.8, -0.8, classes) + np.outer(
            self.elevation[cell], np.cos(np.arange(classes) * 2)
        ) * bool(self.difficulty.relief)
        if self.difficulty.rare:
            liking[:, -1] -= 2.5
            liking[:, 3] = -99
        before = (liking + random.gumbel(size=liking.shape)).argmax(1)
        after = before.copy()
        for source in range(classes):
            for target in random.choice([k for k in range(classes) if k != source and liking[0, k] > -50], 2, False):
                chance = 0.35 / (1 + np.exp(4 - 2.5 * self.rough_field(1.3)[cell]))
                after[(before == source) & (random.random(len(before)) < chance)] = target
        twins = (random.random(parcel.shape) < 0.5) & self.difficulty.rare
        first, second = (
            np.where((dated[parcel] == 2) & twins, 3, dated[parcel]).astype("u1") for dated in (before, after)
        )
        return first, second

    def _mislabel(self, classes: np.ndarray) -> np.ndarray:
        if not self.difficulty.mislabelled:
            return classes
        wrong = self.random.random(classes.shape) < self.difficulty.mislabelled
        return np.where(wrong, self.random.integers(self.difficulty.classes, size=classes.shape), classes)

    def _shares(self, classes: np.ndarray) -> np.ndarray:
        blocks = classes.reshape(self.size, PIXELS, self.size, PIXELS)
        return np.stack([(blocks == k).mean((1, 3), dtype="f4") for k in range(self.difficulty.classes)], axis=-1)

    def _draw_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's °C (period, row, column, class), and the pattern that multiplies them all."""
        difficulty, random = self.difficulty, self.random
        down, across = np.indices((self.size,) * 2) / self.size - 0.5
        angle = random.uniform(0, 2 * np.pi)
        along, aside = down * np.cos(angle) + across * np.sin(angle), across * np.cos(angle) - down * np.sin(angle)
        pattern = {
            "gradual": np.sin(3.5 * along + 0.3),
            "front": np.sign(along + 0.08 * np.sin(7 * aside) - 0.07),
            "ring": np.tanh((np.hypot(down - 0.05, across + 0.08) - 0.3) * self.size / 2),
        }.get(difficulty.variation, np.ones_like(down))
        size, scale = (0.45, 14) if difficulty.variation == "patchy" else (0.1, 24)
        size *= min(self.size / 120, 1)
        means = random.standard_normal((len(PERIODS), difficulty.classes))
        means = (means - means.mean(1, keepdims=True)) / means.std(1, keepdims=True) * np.array([[0.6], [1.0]])
        own = np.array([[self.smooth_field(scale) for _ in range(difficulty.classes)] for _ in PERIODS], "f4")
        levels = means[:, None, None] * pattern[..., None] + size * np.moveaxis(own, 1, -1)
        return (difficulty.strength * levels).astype("f4"), pattern

    def _draw_kernel(self) -> np.ndarray:
        down, across = np.indices((41, 41)) - 20
        angle = self.random.uniform(0, 2 * np.pi)
        downwind = self.difficulty.wind * (down * np.cos(angle) + across * np.sin(angle))
        plume = np.exp((downwind - np.hypot(down, across)) / self.difficulty.reach)
        plume[20, 20] = 0
        kernel = self.difficulty.spillover * plume / plume.sum()
        kernel[20, 20] = 1 - self.difficulty.spillover
        return kernel

    def effect(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        moved = new - old
        moved[..., ::2] = SHAPES[self.difficulty.shape](new[..., ::2]) - SHAPES[self.difficulty.shape](old[..., ::2])
        together = self.difficulty.interaction * (new[..., 0] * new[..., 1] - old[..., 0] * old[..., 1])
        local = ((self.levels * moved).sum(-1) + together) * ~self.sea
        return signal.fftconvolve(local, self.kernel[None], "same", axes=(1, 2))

    def _draw_temperature(self) -> np.ndarray:
        difficulty, random = self.difficulty, self.random
        start = np.zeros_like(self.true_after) if difficulty.one_date else self.true_before
        values = self.effect(start, self.true_after) + 14 * difficulty.one_date - difficulty.relief * self.elevation
        followed = ndimage.gaussian_filter((self.true_after - start)[..., 0], difficulty.coincidence_reach)
        for period in values:
            period += (
                difficulty.weather * (1 + self.rough_field(2.2)) + difficulty.coincidence * followed / followed.std()
            )
            noise = self.smooth_field(difficulty.noise_reach) + 0.2 * self.smooth_field(0)
            if difficulty.uneven:
                noise *= np.exp(difficulty.uneven * self.smooth_field(10))
            period += difficulty.noise * noise
            if difficulty.blur:
                seen = ndimage.shift(ndimage.gaussian_filter(period, difficulty.blur), difficulty.shift, mode="nearest")
                period[:] = seen + 0.02 * self.smooth_field(0)
            wrong = random.random(period.shape) < difficulty.outliers / 2
            wrong |= ndimage.maximum_filter(random.random(period.shape) < difficulty.outliers / 8, 2)
            period -= wrong * random.uniform(3, 12, period.shape) * np.sign(self.smooth_field(3) + 0.7)
            clouds = self.rough_field(1.3)
            period[(clouds > np.quantile(clouds, 1 - difficulty.gaps)) | self.sea] = np.nan
        return values

    def _draw_scenario(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Discs, each converting part or all of one class as happened in the past: maps of source, target and part."""
        classes = self.difficulty.classes
        past = np.bincount((first.astype(int) * classes + second).ravel(), minlength=classes**2).reshape(classes, -1)
        np.fill_diagonal(past, 0)
        past = past >= min(6 * PIXELS**2, past.max() / 2)
        source, target = np.zeros((2, self.size, self.size), int)
        part = np.zeros(source.shape, "f4")
        step = 11 if self.size < 50 else 15 * max(self.size // 240, 1)
        for top in range(0, self.size - step + 1, step):
            for left in range(0, self.size - step + 1, step):
                square = np.s_[top : top + step, left : left + step]
                distance = np.hypot(*(np.indices((step, step)) - step / 2 + self.random.uniform(0, 1, (2, 1, 1))))
                inside = np.clip(self.random.uniform(1, 4.5) - distance, 0, 1) * ~self.sea[square]
                shares = self.true_after[square] * inside[..., None]
                chances = (past * shares.sum((0, 1), "f8")[:, None]).ravel()
                if chances.any():
                    source[square], target[square] = divmod(
                        self.random.choice(past.size, p=chances / chances.sum()), classes
                    )
                    part[square] = inside * self.random.choice((0.5, 1))
        return source, target, part
