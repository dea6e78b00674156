"""Names and numbers as a reader would write them."""

import re
from collections.abc import Iterable

import pandas as pd

MINUS = "\N{MINUS SIGN}"
REVERSED = "† only given burden and covariates; unadjusted, the direction is the opposite"
_COLLECTION = re.compile(r"^(KEGG(_MEDICUS)?|HALLMARK|REACTOME|WP|BIOCARTA|PID|GO(BP|MF|CC))_(?=.)")


def readable(name: str) -> str:
    """``KEGG_Cell_cycle`` as ``Cell cycle``. Capitals stay, since they may be genes."""
    return _COLLECTION.sub("", name).replace("_", " ").strip() or name


def number(value: float | None, form: str = ".3f") -> str:
    if pd.isna(value):
        return "n/a"
    text = format(value, form)
    return text.replace("-", MINUS) if re.search("[1-9i]", text) else text.lstrip("+-")


def p_value(value: float | None) -> str:
    if pd.isna(value) or not value or value >= 0.001:
        return "< 0.001" if value == 0 else number(value, ".2g")
    return number(value, ".0e").replace(f"{MINUS}0", MINUS)


def p_equals(value: float | None) -> str:
    return f"p {'' if value == 0 else '= '}{p_value(value)}"


def interval(low: float | None, high: float | None, form: str = ".3f") -> str:
    return "n/a" if pd.isna(low) else f"{number(low, form)} to {number(high, form)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object]) -> str:
    """``a, b and c``."""
    *others, last = [str(name) for name in names] or [""]
    return f"{', '.join(others)} and {last}" if others else last
