"""The names of a result's columns, and the numbers that lead wherever it is shown."""

from __future__ import annotations

from typing import Any

Row = dict[str, Any]


def interval_names(measure: str, period: str) -> tuple[str, str, str]:
    """The columns of a measure's value, and of the 95% interval of what is expected."""
    prefix = "" if measure == "dt" else measure + "_"
    return f"{measure}_{period}", f"{prefix}lower_{period}", f"{prefix}upper_{period}"


def range_names(measure: str, period: str) -> tuple[str, str]:
    """The columns of the 95% range of what this one site will do."""
    prefix = "site_" if measure == "dt" else measure + "_site_"
    return f"{prefix}lower_{period}", f"{prefix}upper_{period}"


def column_names(measure: str, period: str) -> tuple[str, ...]:
    return *interval_names(measure, period), *range_names(measure, period)


def with_range(row: Row, measure: str, period: str) -> tuple[Any, Any, Any]:
    """A measure's value and its site range or, if the model has none, its interval. Each may be None."""
    value, lower, upper, site_lower, site_upper = (row[name] for name in column_names(measure, period))
    return (value, lower, upper) if site_lower is None else (value, site_lower, site_upper)
