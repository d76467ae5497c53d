"""What is known of one file of temperatures, from a catalogue or by a guess from its names."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..outputs import PathLike
from .products import PRODUCTS, Product, product_named
from .quantities import time_of_day_in

_MODEL_RUN = re.compile(r"r\d+i\d+p\d+")  # in the names of CMIP and CORDEX, "day" means daily


@dataclass(frozen=True)
class Scene:
    """A file with what is known of it. What it states outranks the file's names and tags; the rest is guessed.

    Parameters:
        address: A path, or anything else that GDAL opens.
        time: When its one map was measured: a date, or a datetime (UTC unless it has a time zone).
        product: A row of `products.PRODUCTS`, such as `product_named("MYD11A1")`.
        platforms: The satellites, by their keys in the product's `platforms`, such as {"Aqua"}.
        time_of_day: "day" or "night".
        scale, offset: Temperature = stored number × scale + offset, in the file's unit (K for all the products).
            The scale and offset of a `TemperatureOptions` outrank them.
        quality: The addresses of its quality layers by the layers' names, such as {"QA_PIXEL": address}.
    """

    address: PathLike
    time: datetime.date | None = None
    product: Product | None = None
    platforms: frozenset[str] = frozenset()
    time_of_day: str = ""
    scale: float | None = None
    offset: float | None = None
    quality: Mapping[str, PathLike] = field(default_factory=dict)


def guess_scene(file_name: str, variable: str, names: str, product: Product | None = None) -> Scene:
    """What a file's `names` say of it, given its `product` if that is known. `labels` dates its maps one by one."""
    product, text = product or product_named(names), names.lower()
    patterns = {name: form for each in ([product] if product else PRODUCTS) for name, form in each.platforms.items()}
    # A product's code outranks a word such as terra, which may be part of a place's name.
    codes = " ".join(match[0] for match in re.finditer(product.pattern, text)) if product else ""
    platforms = frozenset(
        name for name, form in patterns.items() if len(patterns) == 1 or re.search(form, codes or text)
    )
    fixed = next((time for form, time in (product.time_of_day if product else ()) if re.search(form, text)), "")
    time_of_day = time_of_day_in(variable) or fixed or time_of_day_in("" if _MODEL_RUN.search(file_name) else file_name)
    return Scene(file_name, product=product, platforms=platforms, time_of_day=time_of_day)
