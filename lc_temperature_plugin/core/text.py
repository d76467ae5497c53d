"""Translation of everything that users read. Catalogues are gettext files in resources/translations."""

import gettext
import math

from .about import RESOURCES

_catalogue = gettext.NullTranslations()


def set_language(language: str) -> None:
    global _catalogue
    _catalogue = gettext.translation("lctemp", RESOURCES / "translations", [language], fallback=True)


def tr(text: str) -> str:
    return _catalogue.gettext(text)


def degrees(value: float) -> str:
    """A signed change of temperature. Small ones keep two significant digits, and totals of 100 or more no decimals."""
    if not math.isfinite(value):
        return "–"
    digits = 2 if abs(value) >= 0.1 or abs(value) < 5e-6 else 1 - math.floor(math.log10(abs(value)))
    digits = 0 if abs(value) >= 100 else digits
    return f"{round(value, digits) + 0.0:+,.{digits}f}".replace("-", "−")


def rounded_count(count: float) -> str:
    """To three significant digits, which is more than any such estimate has."""
    return f"{float(f'{count:.3g}'):,.0f}"


def shortened(text: object, longest: int) -> str:
    """On one line, and cut in the middle: names that begin alike mostly end differently."""
    line, end = " ".join(str(text).split()), longest // 2
    return line if len(line) <= longest else f"{line[: longest - end - 1]}…{line[-end:]}"
