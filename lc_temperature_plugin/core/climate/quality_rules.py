"""Which rule reads a quality layer: its product's own, or that of a plain mask. No other layer is guessed at."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from ..errors import UserError
from ..text import tr
from . import units
from .products import PRODUCTS, Product, QualityRule
from .quantities import unit_of
from .stack import Stack

CLOUD_MASK = QualityRule(r"cloud", lambda flags: flags == 0)
# A mask whose name does not say what 1 means. It is read as cloud, unless the temperatures show otherwise.
UNNAMED_MASK = QualityRule("", CLOUD_MASK.usable)
_CLOUD_COOLING = 3  # °C, the least by which kept cells must be the colder to show a mask's sense reversed
_CLEAR_MASK = QualityRule(
    r"(?<![a-z])(clear|valid|good|usable|cloud_?(free|less)|no_?clouds?)(?![a-z])", lambda flags: flags == 1
)
_MASK_VALUES = (0, 1, 255)  # the last is a byte's usual fill
_TEMPERATURES = r"st_b\d|lst_day|lst_night"


def _sampled_flags(layer: Stack) -> np.ndarray:
    values = units.sample(layer)
    return whole_flags(layer, values[(values >= 0) & (values < 2**16)])[0]


def whole_flags(layer: Stack, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | bool]:
    """Stored numbers as uint16, and where they are flags at all."""
    if values.dtype.kind != "f":
        return values.astype("u2", copy=False), True
    known = (values >= 0) & (values < 2**16)
    whole = np.where(known, values, 0).astype("u2")
    if (known & (whole != values)).any():
        message = tr("{title} holds fractions, so its flags were interpolated. Export it with nearest neighbour.")
        raise UserError(message.format(title=layer.title))
    return whole, known


def names_other_layer(name: str) -> bool:
    return any(re.search(product.other_layers, name.lower()) for product in PRODUCTS)


def not_a_quality_layer(layer: Stack) -> UserError:
    message = tr(
        "{title} is not a quality layer. Give Landsat Collection 2's QA_PIXEL, the QC of MODIS, VIIRS or ECOSTRESS, "
        "or a cloud mask as QUALITY."
    )
    return UserError(message.format(title=layer.title))


def rule_for(layer: Stack, product: Product | None) -> QualityRule:
    """`product` is the one that the layer names, or else that of its temperatures."""
    names = [name.lower() for name in (layer.name, layer.file_name) if name]
    temperatures = re.search(_TEMPERATURES, names[0]) and not re.search("qc|qa|cloud|mask", names[0])
    if unit_of(layer.unit) or layer.packing.scaled or temperatures or names_other_layer(names[0]):
        raise not_a_quality_layer(layer)
    own = product.quality if product else ()
    # A rule with distinctive values has a distinctive name too, which needs no product beside it.
    distinctive = [rule for each in PRODUCTS for rule in each.quality if rule.possible]
    for name in names:
        if rule := next((rule for rule in (*own, *distinctive) if re.search(rule.layer, name)), None):
            return rule
    flags = _sampled_flags(layer)
    if np.isin(flags, _MASK_VALUES).all():
        masks = _CLEAR_MASK, CLOUD_MASK, UNNAMED_MASK
        return next(rule for rule in masks if re.search(rule.layer, " ".join(names)))
    if rule := next((rule for rule in own if rule.possible and rule.possible(flags).all()), None):
        return rule
    message = tr(
        "{title} is not a quality layer of a known product, and products give the same flags opposite meanings. "
        "Keep the product and the layer in the file's name, as in MOD11A2_QC_Day_2019-07-12.tif, or give a cloud "
        "mask with 1 for cloud and 0 for clear."
    )
    raise UserError(message.format(title=layer.title))


def refuse_reversed_mask(layer: Stack, kept: np.ndarray, masked: np.ndarray) -> None:
    """By samples in °C of one scene: cloud is colder than ground."""
    kept, masked = kept[np.isfinite(kept)], masked[np.isfinite(masked)]
    if (
        kept.size
        and masked.size
        and np.median(kept) < min(np.median(masked) - _CLOUD_COOLING, np.quantile(masked, 0.1))
    ):
        message = tr(
            "{title} marks the warm cells and not the cold ones, so its 1 may mean clear. Put “clear” in the "
            "file's name if it does, or “cloud” if 1 means cloud."
        )
        raise UserError(message.format(title=layer.title))


def records_clouds(layers: Iterable[tuple[Stack, QualityRule]]) -> bool:
    """Whether any of the layers screens clouds, by its kind or by flagging some."""
    return any(rule.cloud is None or rule.cloud(_sampled_flags(layer)).any() for layer, rule in layers)
