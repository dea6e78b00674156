"""Each patient's pathway activity, under her clinical annotation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.patches import Patch
from scipy.cluster import hierarchy

from graphpath.errors import InputError
from graphpath.files.spreadsheet import read_csv
from graphpath.report.plots.style import PALETTE, colour, legend_below, named_rows, row_edges
from graphpath.report.results import RunOrFolder, RunView
from graphpath.report.words import counted, number, readable

_MOST_SAMPLES = 2_000
_MOST_CATEGORIES = 14
#: The standard deviations at which colour is fullest.
_REACH = 2.5
_WIDTH = 5.2
_UNKNOWN = "#ffffff"


def activity(
    run: RunOrFolder | pd.DataFrame,
    ax: Axes | None = None,
    *,
    annotation: pd.DataFrame | pd.Series | None = None,
    top: int = 25,
    order_by: str | None = None,
) -> Axes:
    """A heatmap of pathways by patients, each pathway standardised, with like patients together.

    Parameters
    ----------
    run : Run, path or DataFrame
        A run, or a table from `graphpath.activity`, of which the most variable columns are drawn.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    annotation : DataFrame or Series, optional
        Clinical columns by sample id, to draw above. By default a run's outcome and a few others.
    top : int
        How many pathways to draw.
    order_by : str, optional
        A column of the annotation to sort patients by. Otherwise no label affects their order.

    Returns
    -------
    Axes
    """
    values, own = _tables(run, top)
    notes = own if annotation is None else _by_sample(pd.DataFrame(annotation))
    if len(notes.columns) and not values.index.isin(notes.index).any():
        raise InputError("The annotation has none of these samples. Index it by sample id.")
    if order_by is not None and order_by not in notes:
        raise InputError(f"The annotation has no column {order_by!r} to order patients by.")
    values = values.iloc[:: -(-len(values) // _MOST_SAMPLES)]
    values = (values - values.mean()) / values.std()
    known = values.fillna(0).to_numpy()
    values = values.iloc[_like_together(known), _like_together(known.T)]
    notes = notes.reindex(values.index)
    if order_by is not None:
        notes = notes.sort_values(order_by, kind="stable")
        values = values.loc[notes.index]

    gap = [""] * bool(len(notes.columns))
    ax, rows = named_rows(ax, [*notes.columns, *gap, *values.columns], _WIDTH)
    edges = row_edges(rows)
    shades = colormaps["RdBu_r"].with_extremes(bad="#c9d1db")
    tracks = list(_tracks(notes))
    strips = [
        *(colours for colours, _ in tracks),
        *[to_rgba_array([_UNKNOWN] * len(values))] * len(gap),
        *shades(values.to_numpy().T / (2 * _REACH) + 0.5),
    ]
    # One image is far smaller than a shape for each cell. Rows of several lines are taller.
    heights = np.diff(np.round(np.array(edges) * 25).astype(int))
    image = np.repeat(strips, heights, axis=0)
    ax.imshow(image, aspect="auto", interpolation="none", extent=(0, 1, edges[-1], 0))
    ax.hlines(edges[1 : len(tracks)], 0, 1, color="white", linewidth=1)
    ax.set(xticks=[], xlabel=counted(len(values), "sample"))
    ax.grid(False)
    ax.spines[:].set_visible(False)
    key = ax.inset_axes((1 + 0.15 / _WIDTH, 0.25, 0.12 / _WIDTH, 0.4))
    scale = ScalarMappable(Normalize(-_REACH, _REACH), shades)
    ax.figure.colorbar(scale, key, label="Activity, in standard deviations")
    key.set_frame_on(False)
    legend_below(ax, [entry for _, entries in tracks for entry in entries], columns=3, gap=2)
    return ax


def _tables(run: RunOrFolder | pd.DataFrame, top: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The activities under their readable names, and the annotation that comes with them."""
    if isinstance(run, pd.DataFrame):
        values = _by_sample(run).select_dtypes("number")
        spread = values.std()
        if not (spread > 0).any():
            raise InputError("No pathway's activity varies among these samples.")
        chosen = values[spread[spread > 0].nlargest(top).index]
        return chosen.rename(columns=lambda name: readable(str(name))), pd.DataFrame()
    results = RunView.of(run)
    results.require("activity")
    values, notes = (_by_sample(results.table(name)) for name in ("activity", "annotation"))
    if results.classes:
        outcome = notes.columns[0]
        labels = read_csv(results.folder / "annotation.csv", [outcome])[outcome]
        notes[outcome] = labels.map(results.names).to_numpy()
    names = results["pathways"].set_index("pathway")["name"].to_dict()
    layers = results.cohort["layers"]
    names |= {f"{each}:{id}": f"{name} ({each})" for each in layers for id, name in names.items()}
    return values.iloc[:, :top].rename(columns=names), notes


def _by_sample(table: pd.DataFrame) -> pd.DataFrame:
    table = table.set_index("sample") if "sample" in table else table
    table = table.set_axis(table.index.astype(str))
    return table[~table.index.duplicated()]


def _like_together(rows: np.ndarray) -> np.ndarray:
    return hierarchy.leaves_list(hierarchy.ward(rows)) if len(rows) > 1 else np.arange(len(rows))


def _tracks(notes: pd.DataFrame) -> Iterator[tuple[np.ndarray, list[tuple[Patch, str]]]]:
    """Each column's colours and their key: hues for categories, and greys for numbers."""
    used = 0
    for name, column in notes.items():
        codes, levels = pd.factorize(column.convert_dtypes(), sort=True)
        if pd.api.types.is_numeric_dtype(column) and len(levels) > _MOST_CATEGORIES // 2:
            palette = colormaps["Greys"](np.linspace(0.12, 0.95, len(levels)))
            key = [(palette[at], number(levels[at], ".3g")) for at in (0, -1)]
        else:
            many = colormaps["turbo"](np.linspace(0, 1, len(levels)))
            few = [_hue(used + at) for at in range(len(levels))]
            palette = many if len(levels) > _MOST_CATEGORIES else to_rgba_array(few)
            key, used = list(zip(palette, levels, strict=True)), used + len(levels)
        colours = np.vstack([palette, to_rgba(_UNKNOWN)])[codes]
        yield colours, [(Patch(color=shade), f"{name}: {level}") for shade, level in key[:30]]


def _hue(position: int) -> np.ndarray:
    """The palette, and then the same in a paler shade."""
    full = np.array(to_rgba(colour(position)))
    return (full + 1) / 2 if position // len(PALETTE) % 2 else full
