"""The leading pathways and genes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from graphpath.errors import InputError
from graphpath.findings.evidence import FDR
from graphpath.report.plots.style import (
    BLUE,
    GREY,
    PALETTE,
    direction_colours,
    label,
    legend_below,
    named_rows,
    row_edges,
    title,
)
from graphpath.report.results import RunOrFolder, RunView, groups_of, with_readable_names
from graphpath.report.words import MINUS, number, p_value

PALE = 0.35
UNITS = {"importance": "Importance", "evidence": f"Evidence, {MINUS}log10 p"}
_GENES_NAMED = 3
#: Below this share of a class's largest effect, a row of the heatmap would look blank.
_FAINT = 0.1


def pathways(
    run: RunOrFolder | pd.DataFrame,
    ax: Axes | None = None,
    *,
    top: int = 15,
    of_class: str | None = None,
) -> Axes:
    """The groups of pathways with most evidence, each by its representative.

    Those that do not pass FDR 0.05 are pale. Importance in the model is given beside them.

    Parameters
    ----------
    run : Run, path or DataFrame
        A run, or a table like its ``pathways.csv``, such as an estimator's ``pathways_``.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    top : int
        How many rows to draw.
    of_class : str, optional
        With several classes, draw the ranking for this one.

    Returns
    -------
    Axes
    """
    table, classes = ranking(run, "pathways", of_class)
    table = groups_of(table).head(top)
    names = [
        f"{name} (+{members - 1})" if members > 1 else name
        for name, members in zip(table["name"], table["members"], strict=True)
    ]
    columns = {}
    if "leading_genes" in table:
        columns["Leading genes"] = [first_genes(genes) for genes in table["leading_genes"]]
    if "p_value" not in table:  # format 1 has no test
        return _bars(ax, table, names, columns, classes)
    if "importance" in table:
        columns["Importance"] = [number(value, ".2g") for value in table["importance"]]
    table = as_tested(table)
    return _bars(ax, table.assign(evidence=strength(table)), names, columns, classes, "evidence")


def genes(
    run: RunOrFolder | pd.DataFrame,
    ax: Axes | None = None,
    *,
    top: int = 20,
    of_class: str | None = None,
) -> Axes:
    """The genes that weigh most, with direction and FDR. The parameters are those of `pathways`."""
    table, classes = ranking(run, "genes", of_class)
    table = table.head(top)
    columns = {"Locus": table["locus"].fillna("")} if _has(table, "locus") else {}
    return _bars(ax, table, marked(table, "gene"), columns, classes)


def paper_pathways(
    run: RunOrFolder | pd.DataFrame, ax: Axes | None = None, *, top: int = 20
) -> Axes:
    """Pathways by their output weight, as Ma and Wang rank them. See `pathways`."""
    table = ranking(run, "pathways")[0]
    if "paper_rank" not in table:
        raise InputError("These pathways have no weights, since no GraphPath model was fitted.")
    table = table.nsmallest(top, "paper_rank")
    return _plain_bars(ax, table["name"], table["paper_weight"], "Absolute output weight")


def paper_genes(run: RunOrFolder | pd.DataFrame, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Genes by the output weights of their pathways, as Ma and Wang rank them. See `pathways`."""
    table = ranking(run, "genes")[0].nsmallest(top, "paper_rank")
    return _plain_bars(ax, table["gene"], table["paper_score"], "Weight of its top pathways")


def heatmap(run: RunOrFolder, ax: Axes | None = None, *, top: int = 30) -> Axes:
    """Classes by the genes and loci that most favour each. Copy number is shown by locus.

    Parameters
    ----------
    run : Run or path
        A multiclass run.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    top : int
        About how many rows to draw; each class gets at least one.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    features = _features(results)
    each = max(top // len(results.classes), 1)
    strongest = features.groupby("class")["effect"].transform("max").clip(lower=0)
    best = features[features["effect"] > _FAINT * strongest].assign(
        passes=lambda rows: rows["fdr"] <= FDR
    )
    best = best.sort_values(["passes", "effect"], ascending=False)
    best = best.groupby("class").head(each)
    best = best.iloc[pd.Index(results.classes).get_indexer(best["class"]).argsort(kind="stable")]
    best = best.drop_duplicates("feature")
    effects = features[features["feature"].isin(best["feature"])].pivot_table(
        "effect", "feature", "class", aggfunc="sum"
    )
    effects = effects.reindex(index=best["feature"], columns=results.classes).fillna(0).to_numpy()
    width = np.clip(0.55 * len(results.classes), 2.5, 6)
    ax, rows = named_rows(ax, best["caption"], width)
    # The largest effect would leave the rest white.
    reach = np.quantile(abs(effects).max(axis=1), 0.9) if len(rows) else 1
    cells = ax.pcolormesh(
        np.arange(len(results.classes) + 1) - 0.5,
        row_edges(rows),
        effects,
        cmap=colormaps["RdBu_r"].resampled(21),
        edgecolors="white",
        linewidth=0.5,
        vmin=-reach,
        vmax=reach,
    )
    names = [label(name, 24) for name in results.classes]
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    key = ax.inset_axes((1 + 0.15 / width, 0.3, 0.12 / width, 0.4))
    ax.figure.colorbar(cells, key, label="Away from (blue) or towards (red) the class")
    key.set_frame_on(False)
    title(ax, "What marks each class")
    return ax


def ranking(
    run: RunOrFolder | pd.DataFrame, name: str, of_class: str | None = None
) -> tuple[pd.DataFrame, Sequence[str]]:
    """The table of that name, or one class's rows of it, and the run's classes."""
    classes: Sequence[str] = ()
    if isinstance(run, pd.DataFrame):
        table = with_readable_names(run)
    else:
        results = RunView.of(run)
        by_class = of_class is not None and name != "loci"
        table, classes = results.require(f"{name}_by_class" if by_class else name), results.classes
        of_class = results.names.get(str(of_class), of_class)
    if of_class is not None:
        if "class" not in table or of_class not in (classes or set(table["class"])):
            raise InputError(f"These {name} are not ranked for a class {of_class!r}.")
        table = table[table["class"] == of_class]
    return table.assign(direction=table.get("direction", "")).fillna({"direction": ""}), classes


def as_tested(pathways: pd.DataFrame) -> pd.DataFrame:
    """With the change and the direction that the test saw, in place of the model's."""
    if "test_direction" not in pathways:
        return pathways
    seen = pathways[["test_change", "test_direction"]].astype(object)
    seen = seen.where(seen.notna(), "")
    return pathways.assign(change=seen["test_change"], direction=seen["test_direction"])


def strength(table: pd.DataFrame) -> pd.Series:
    return -np.log10(table["p_value"].clip(1e-300))


def first_genes(genes: object, count: int = _GENES_NAMED) -> str:
    return ", ".join(genes.split(", ")[:count]) if isinstance(genes, str) else ""


def shades(
    table: pd.DataFrame, classes: Sequence[str]
) -> tuple[list[tuple[float, ...]], list[tuple[Patch, str]]]:
    """Each row's colour, by its direction and whether it passes, and the key to them."""
    colours = direction_colours(table["direction"], classes) if has_colours(classes) else {}
    plain = GREY if colours else BLUE
    passes = table["fdr"] <= FDR if "fdr" in table else np.ones(len(table), bool)
    key = [(Patch(color=colour), name) for name, colour in colours.items()]
    if not passes.all():
        key.append((Patch(color=GREY, alpha=PALE, linewidth=0), f"pale: FDR above {FDR}"))
    if "reversed" in table and table["reversed"].any():
        key.append((Patch(alpha=0), "† opposite if unadjusted"))
    rows = zip(table["direction"], passes, strict=True)
    return [to_rgba(colours.get(way, plain), 1 if ok else PALE) for way, ok in rows], key


def marked(table: pd.DataFrame, column: str) -> list[str]:
    """The column's names, with a dagger where adjusting reversed the direction."""
    flags = table.get("reversed", [False] * len(table))
    return [f"{name} †" if flag else name for name, flag in zip(table[column], flags, strict=True)]


def has_colours(classes: Sequence[str]) -> bool:
    """With more classes than colours, a direction has to be written out."""
    return len(classes) <= len(PALETTE)


def _has(table: pd.DataFrame, column: str) -> bool:
    return column in table and bool(table[column].fillna("").astype(bool).any())


def _bars(
    ax: Axes | None,
    table: pd.DataFrame,
    names: list[str],
    first: Mapping[str, Sequence[str]],
    classes: Sequence[str],
    length: str = "importance",
) -> Axes:
    columns = dict(first)
    if _has(table, "change"):
        columns["Change"] = table["change"].fillna("")
    if len(classes) > 2:
        columns["Direction"] = table["direction"]
    if "fdr" in table:
        columns["FDR"] = [p_value(value) for value in table["fdr"]]
    ax, rows = named_rows(ax, names, 2.4, columns)
    colours, key = shades(table, classes)
    ax.barh(rows, table[length], 0.72, color=colours)
    ax.set_xlim(left=0)
    ax.set_xlabel(UNITS[length])
    legend_below(ax, key, columns=3)
    return ax


def _plain_bars(ax: Axes | None, names: pd.Series, values: pd.Series, unit: str) -> Axes:
    ax, rows = named_rows(ax, names, 1.9)
    ax.barh(rows, values, 0.72, color=GREY)
    ax.set_xlabel(unit)
    return ax


def _features(results: RunView) -> pd.DataFrame:
    """``class, feature, caption, effect, fdr``, of loci and of the genes that are not in one."""
    table = results.require("genes_by_class").dropna(subset="change")
    parts = []
    if not (loci := results["loci"]).empty:
        table = table[~(table["change"].isin(["gain", "loss"]) & table["locus"].notna())]
        name = loci["locus"] + " " + loci["change"]
        held = " (" + loci["genes"].map(lambda genes: first_genes(genes, 2)) + ")"
        parts.append(
            loci.assign(feature=name, caption=name + held.where(loci["scale"] == "focal", ""))
        )
    name = table["gene"] + " " + table["change"]
    parts.append(table.assign(feature=name, caption=name))
    return pd.concat([part[["class", "feature", "caption", "effect", "fdr"]] for part in parts])
