"""Which classes turned into which, when only each one's net change is known."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .change import Change, Conversions

CHUNK = 4_000_000  # values in one dense (cell, class, class) array


def explain_change(
    rows: np.ndarray, columns: np.ndarray, before: np.ndarray, after: np.ndarray, known: np.ndarray
) -> Change:
    """The conversions behind a net change in shares (cell, class), using `known` ones wherever they suffice."""
    parts = [Conversions(*(np.zeros(0, kind) for kind in (np.intp, np.intp, np.intp, float)))]
    for start, loss, gain in _losses_and_gains(after.astype("f8") - before):
        flows = _proportional(loss, gain)
        unknown = np.flatnonzero(flows[:, ~known].any(1))
        flows[unknown] = _rerouted(loss[unknown], gain[unknown], known)
        cell, old, new = np.nonzero(flows > 1e-9)
        parts.append(Conversions(cell + start, old, new, flows[cell, old, new]))
    change = Change(rows, columns, before, Conversions(*map(np.concatenate, zip(*parts))))
    return replace(change, rounding=after - change.after)


def _losses_and_gains(difference: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    step = max(1, CHUNK // difference.shape[1] ** 2)
    for start in range(0, len(difference), step):
        chunk = difference[start : start + step]
        yield start, np.maximum(-chunk, 0), np.maximum(chunk, 0)


def _proportional(loss: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """(cell, from, to): each loss shared among the gains by their size."""
    return loss[:, :, None] * (gain / np.maximum(gain.sum(1, keepdims=True), 1e-30))[:, None, :]


def _rerouted(loss: np.ndarray, gain: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Flows with the same losses and gains that avoid unknown conversions as far as they can."""
    prior = np.where(known, 1.0, 1e-9)
    received = np.ones_like(gain)
    for _ in range(200):  # iterative proportional fitting
        given = loss / np.maximum(received @ prior.T, 1e-300)
        received = gain / np.maximum(given @ prior, 1e-300)
    flows = given[:, :, None] * known * received[:, None, :]
    flows *= np.minimum(1, loss / np.maximum(flows.sum(2), 1e-300))[:, :, None]
    rest = _proportional(np.maximum(loss - flows.sum(2), 0), np.maximum(gain - flows.sum(1), 0))
    return flows + np.where(rest > 1e-6, rest, 0)
