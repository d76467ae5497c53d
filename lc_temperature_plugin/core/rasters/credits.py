"""What a raster says of where it comes from. Layers and models that are made from it repeat that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

CREDIT_TAG = "CREDIT"  # one credit to a line
SURFACE_MODEL_TAG = "SURFACE_MODEL"  # on heights that include trees and buildings
_CREDIT_TAGS = (CREDIT_TAG, "TIFFTAG_COPYRIGHT", "copyright")
_LONGEST = 500  # characters


def credits_in(metadata: Iterable[Mapping[str, object]]) -> list[str]:
    """Each credit once."""
    texts = (next((str(tags[key]) for key in _CREDIT_TAGS if key in tags), "") for tags in metadata)
    return list(dict.fromkeys(line.strip()[:_LONGEST] for text in texts for line in text.splitlines() if line.strip()))


def credit_tag(credits: Iterable[str]) -> dict[str, str]:
    text = "\n".join(dict.fromkeys(credits))
    return {CREDIT_TAG: text} if text else {}
