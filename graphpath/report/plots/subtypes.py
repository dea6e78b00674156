"""Subtypes: what marks them, where their patients lie, the evidence for them, and survival."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.patches import Patch

from graphpath.report.plots.style import (
    BLUE,
    FAINT,
    GREY,
    INK,
    PALETTE,
    RED,
    legend_below,
    named_rows,
    prepared,
    row_edges,
    title,
)
from graphpath.report.plots.survival import draw_curves
from graphpath.report.results import RunOrFolder, RunView
from graphpath.report.words import counted, p_equals, readable
from graphpath.subtyping.null import LEVEL

_COLOURS = (*PALETTE, "#8c6d31", "#7b4fc4", "#9aa700")
_ROWS_OF_A_SORT = 18
_REACH, _WIDTH = 2.5, 5.2
_ALTERED = {"gain": RED, "loss": BLUE, "mutated": INK, "altered": INK}
_UNMEASURED = "#c9d1db"


def subtype_colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def subtype_markers(found: RunOrFolder, ax: Axes | None = None) -> Axes:
    """Pathway activity and the leading alterations, by subtype and then by confidence."""
    results = RunView.of(found)
    markers, values = results.require("markers"), results["marker_values"].set_index("sample")
    patients = results["subtypes"].set_index("sample").loc[values.index]
    patients["number"] = patients["subtype"].map(results.classes.index)
    patients = patients.sort_values(["number", "confidence"], ascending=[True, False])
    markers = markers[markers["kind"] != "burden"]
    is_altered, is_pathway = markers["change"].isin(_ALTERED), markers["kind"] == "pathway"
    shades = colormaps["RdBu_r"].with_extremes(bad=_UNMEASURED)
    names, strips = ["Subtype"], [to_rgba_array(patients["number"].map(subtype_colour))]
    for part, most in ((is_pathway, 1), (~is_pathway & ~is_altered, 0.5), (is_altered, 1)):
        rows = _in_turns(markers[part], round(most * _ROWS_OF_A_SORT))
        names += [""] * bool(len(rows))
        strips += [np.ones_like(strips[0])] * bool(len(rows))
        for position, row in zip(rows.index, rows.to_dict("records"), strict=True):
            own = values.loc[patients.index, f"marker_{position}"].to_numpy(float)
            if row["change"] in _ALTERED:
                states = to_rgba_array(["#f4f6f9", _ALTERED[row["change"]], _UNMEASURED])
                strips.append(states[np.nan_to_num(own, nan=2).astype(int)])
                names.append(f"{row['name']} {row['change']}")
            else:
                strips.append(shades(own / (2 * _REACH) + 0.5))
                name = readable(row["name"]) if row["kind"] == "pathway" else row["name"]
                names.append(name + f" ({row['layer']})" * (rows["layer"].nunique() > 1))
    ax, places = named_rows(ax, names, _WIDTH)
    edges = row_edges(places)
    image = np.repeat(strips, np.diff(np.round(np.array(edges) * 10).astype(int)), axis=0)
    ax.imshow(image, aspect="auto", interpolation="none", extent=(0, 1, edges[-1], 0))
    ends = np.bincount(patients["number"]).cumsum() / len(patients)
    ax.vlines(ends[:-1], 0, edges[-1], color="white", linewidth=2)
    for name, middle in zip(results.classes, ends - np.diff(ends, prepend=0) / 2, strict=False):
        ax.text(middle, -0.3, name, ha="center", va="bottom", fontweight="bold")
    ax.set(xticks=[], xlabel=counted(len(patients), "sample"))
    ax.grid(False)
    ax.spines[:].set_visible(False)
    if not is_altered.all():
        key = ax.inset_axes((1 + 0.15 / _WIDTH, 0.6, 0.12 / _WIDTH, 0.3))
        scale = ScalarMappable(Normalize(-_REACH, _REACH), shades)
        ax.figure.colorbar(scale, key, label="Standard deviations")
        key.set_frame_on(False)
    shown = {name: shade for name, shade in _ALTERED.items() if name in set(markers["change"])}
    shown |= {"not measured": _UNMEASURED} if values.isna().any(axis=None) else {}
    legend_below(ax, [(Patch(color=shade), name) for name, shade in shown.items()], 4, gap=2)
    return ax


def _in_turns(markers: pd.DataFrame, most: int) -> pd.DataFrame:
    """Each subtype's best, then each one's next, with no marker twice; back in their order."""
    rows = markers.iloc[markers.groupby("subtype").cumcount().argsort(kind="stable")]
    rows = rows.assign(way=rows["change"].where(rows["change"].isin(_ALTERED), ""))
    return rows.drop_duplicates(["layer", "id", "way"]).head(most).sort_index()


def subtype_map(found: RunOrFolder, ax: Axes | None = None) -> Axes:
    """t-SNE of the space that was clustered. A less confident patient is paler."""
    results = RunView.of(found)
    points, ax, entries = results.require("map"), prepared(ax, 3.3, 3.1), []
    for number, name in enumerate(results.classes):
        own, shade = points[points["subtype"] == name], subtype_colour(number)
        shades = [to_rgba(shade, max(confidence, 0.5) ** 2) for confidence in own["confidence"]]
        ax.scatter(own["x"], own["y"], 12, shades or None, linewidths=0)
        entries.append((Patch(color=shade), name))
    ax.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    legend_below(ax, entries if len(entries) > 1 else [], 3, gap=2)
    title(ax, "Map of the patients")
    return ax


def subtype_evidence(found: RunOrFolder, ax: Axes | None = None) -> Axes:
    """For each number of subtypes, how much tighter they are than those of single clouds."""
    results = RunView.of(found)
    table, ax = results.require("evidence"), prepared(ax, 3.0, 3.1)
    ks, reach, passes = table["k"], 2 * table["null_deviation"], table["p_value"] <= LEVEL
    band = ax.bar(ks, 2 * reach, 0.8, -reach, color=FAINT)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(ks, table["gap"], color=BLUE, linewidth=1)
    entries = [(band[0], "Single clouds, ± 2 SD")]
    for among, face, name in ((passes, BLUE, "passes"), (~passes, "white", "does not pass")):
        if among.any():
            dots = ax.plot(ks[among], table["gap"][among], "o", color=BLUE, markerfacecolor=face)
            entries.append((dots[0], f"This cohort: {name}"))
    if (used := ks == len(results.classes)).any():
        ring = ax.plot(ks[used], table["gap"][used], "o", ms=13, color=RED, markerfacecolor="none")
        entries.append((ring[0], "The number used"))
    ax.set(xticks=ks, xlabel="Number of subtypes", ylabel="Gap: share of the variance")
    ax.use_sticky_edges = False
    legend_below(ax, entries, 1)
    title(ax, "Evidence for each number")
    return ax


def subtype_survival(found: RunOrFolder, ax: Axes | None = None) -> Axes:
    """Each subtype's Kaplan-Meier curve, with the numbers at risk and the log-rank test."""
    results = RunView.of(found)
    curves, ax = results.require("survival_curves"), prepared(ax, 4.9, 2.8)
    groups = {
        name: (steps, subtype_colour(number))
        for number, name in enumerate(results.classes)
        if len(steps := curves[curves["subtype"] == name])
    }
    draw_curves(ax, groups, f"Time, in {results.time_unit}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    title(ax, f"Log-rank {p_equals(results['log_rank']['p_value'][0])}")
    return ax
