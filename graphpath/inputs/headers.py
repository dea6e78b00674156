"""What a column's header says that it holds."""

import re

import numpy as np
import pandas as pd

#: What pandas, R and readr call a column that had no name.
_UNNAMED = re.compile(r"|unnamed: ?0(\.\d)?|index|level_0|x(\.?1)?|v1|\.\.\.1|rn|rownames?")
_IDS = re.compile(
    r"(.* )?(id|ids|identifier|barcode|accession)|(sample|patient|case|subject)s?( ?(id|name|no))?"
    r"|cell ?line( name)?"
)


def words(header: str) -> str:
    """The header in lower case, with spaces where ``_PATIENT`` or ``sampleID`` part words."""
    return " ".join(re.findall("[a-z]+|[0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def names_ids(header: str) -> bool:
    return bool(_IDS.fullmatch(words(header)))


def numbers_rows(cells: pd.Series) -> bool:
    """Whether a column is only the row numbers that a program wrote, perhaps after filtering."""
    if not len(cells) or not cells.str.fullmatch(r"0|[1-9]\d{0,8}").all():
        return False
    numbers = cells.to_numpy(np.int64)
    counts_up = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    return bool(
        _UNNAMED.fullmatch(str(cells.name).lower())
        or (counts_up and not names_ids(str(cells.name)))
    )
