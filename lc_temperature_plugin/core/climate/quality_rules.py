"""Which rule reads a quality layer: its product's own, or that of a plain mask. No other layer is guessed at."""

from __future__ import annotations

import re

import numpy as np

from ..errors import UserError
from ..text import tr
from . import units
from .products import PRODUCTS, Product, QualityRule
from .quantities import unit_of
from .stack import Stack

CLOUD_MASK = QualityRule(r"cloud", lambda flags: flags == 0)
# A mask whose name does not say what 1 means, or says both. It is read as cloud.
_UNNAMED_MASK = QualityRule("", CLOUD_MASK.usable)
_CLEAR_MASK = QualityRule(
    r"(?<![a-z])(is)?(clear|valid|good|usable|cloud[-_ ]?(free|less)|no[-_ ]?clouds?)(sky)?(mask|pixels?)?(?![a-z])",
    lambda flags: flags == 1,
)
PLAIN_MASKS = CLOUD_MASK, _CLEAR_MASK, _UNNAMED_MASK
_NEGATION = (
    r"(?<![a-z])((not?|non|un)[-_ ]?(cloud|clear|valid|good|usable)|(not|without|inv|inverted|inverse)(?![a-z]))"
)
_CLOUD_COOLING = 3  # °C, the least by which some cells must be colder than the others to be taken for the cloud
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


def _mask_rule(name: str) -> QualityRule:
    rest, clear = re.subn(_CLEAR_MASK.layer, "", name)
    if bool(clear) == ("cloud" in rest) or re.search(_NEGATION, re.sub(r"no[-_ ]?cloud", "", name)):
        return _UNNAMED_MASK
    return _CLEAR_MASK if clear else CLOUD_MASK


def rule_for(layer: Stack, product: Product | None) -> QualityRule:
    """`product` is the one that the layer names, or else that of its temperatures."""
    names = [name.lower() for name in (layer.name, layer.file_name) if name]
    temperatures = re.search(_TEMPERATURES, names[0]) and not re.search("qc|qa|cloud|mask", names[0])
    if unit_of(layer.unit) or layer.packing.scaled or temperatures or names_other_layer(names[0]):
        raise not_a_quality_layer(layer)
    own = product.quality if product else ()
    # A rule with distinctive values has a distinctive name too, which needs no product beside it.
    distinctive = [rule for each in PRODUCTS for rule in each.quality if rule.possible]
    named = next((rule for name in names for rule in (*own, *distinctive) if re.search(rule.layer, name)), None)
    # A mask made from a product's flags often keeps their name. The product's own cloud layer is no such mask.
    if named and ("cloud" in named.layer or not re.search(r"cloud|clear|mask(?!ed)", " ".join(names))):
        return named
    flags = _sampled_flags(layer)
    if np.isin(flags, _MASK_VALUES).all():
        return _mask_rule(next((name for name in names if re.search(f"cloud|{_CLEAR_MASK.layer}", name)), ""))
    if rule := named or next((rule for rule in own if rule.possible and rule.possible(flags).all()), None):
        return rule
    message = tr(
        "{title} is not a quality layer of a known product, and products give the same flags opposite meanings. "
        "Keep the product and the layer in the file's name, as in MOD11A2_QC_Day_2019-07-12.tif, or give a cloud "
        "mask with 1 for cloud and 0 for clear."
    )
    raise UserError(message.format(title=layer.title))


def _colder(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = first[np.isfinite(first)], second[np.isfinite(second)]
    if not (first.size and second.size):
        return False
    return bool(np.median(first) < min(np.median(second) - _CLOUD_COOLING, np.quantile(second, 0.1)))


def refuse_reversed_mask(layer: Stack, kept: np.ndarray, masked: np.ndarray) -> None:
    """By samples (step, value) in °C: cloud is colder than ground, in most scenes if not in all."""
    if sum(map(_colder, kept, masked)) > sum(map(_colder, masked, kept)):
        message = tr(
            "{title} would keep the cold cells and drop the warm ones, so its 1 may mean the opposite. Name it only "
            "“clear” if 1 means clear, or only “cloud” if 1 means cloud. If it is named so already, its clouds are "
            "warmer than the ground: set them to nodata in the scene, and give no mask."
        )
        raise UserError(message.format(title=layer.title))


def records_clouds(layer: Stack, rule: QualityRule) -> bool:
    """By its kind, or by flagging some."""
    return rule.cloud is None or bool(rule.cloud(_sampled_flags(layer)).any())
