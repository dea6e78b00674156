"""A cBioPortal study: a folder, an archive, or an id to download."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy import sparse

from graphpath.data import Layer, Study
from graphpath.errors import InputError, examples, suggestion
from graphpath.files import (
    MutationLayer,
    is_archive,
    is_missing,
    read_lines,
    read_table,
    require_columns,
    unpacked,
    zip_names,
)
from graphpath.plugin import CohortLoader, Context, Options, Register, hookimpl
from graphpath_plugins.loaders.maf import MafOptions, load_maf, on_panels, read_list
from graphpath_plugins.loaders.matrix import MatrixOptions, load_matrix

Meta = dict[str, str]

_PREFIX = "cbioportal:"
#: Each layer's kind of profile, and its data types, best first.
_PROFILES = {
    "cna": ("COPY_NUMBER_ALTERATION", ["DISCRETE", "DISCRETE_LONG", "LOG2-VALUE", "CONTINUOUS"]),
    "mutation": ("MUTATION_EXTENDED", ["MAF"]),
    "expression": ("MRNA_EXPRESSION", ["CONTINUOUS", "Z-SCORE"]),
}
_EXOME = "W[EXG]S.*"


class PortalOptions(Options):
    layers: str | None = None
    """Which of cna, mutation and expression to read, with commas between. By default, all."""
    url: str = "https://datahub.assets.cbioportal.org"
    """Where `--cohort cbioportal:STUDY_ID` downloads from."""


def is_study(location: str) -> bool:
    path = Path(location).expanduser()
    if path.is_dir():
        return bool(_meta_files(path))
    if path.suffix.lower() == ".zip":
        return any("meta_" in name for name in zip_names(path))
    return location.startswith(_PREFIX) or is_archive(path)


def load_study(location: str, options: PortalOptions, context: Context) -> Study:
    path = Path(location).expanduser()
    if path.is_dir():
        return _Folder(path, context).read(options)
    if location.startswith(_PREFIX):
        url = f"{options.url.rstrip('/')}/{location.removeprefix(_PREFIX)}.tar.gz"
        path = context.download(url, local="--cohort path/to/study.tar.gz", max_bytes=4 * 2**30)
    with unpacked(path) as folder:
        return replace(_Folder(folder, context).read(options), files=(path,))


def _meta_files(folder: Path) -> list[Path]:
    """Those in the folder itself, or else in the folder that it wraps."""
    for pattern in ("*meta*", "*/*meta*"):
        found = [p for p in sorted(folder.glob(pattern)) if re.match(r"(\w+_)?meta[_.]", p.name)]
        if found:
            return found
    return []


def _read_meta(path: Path) -> Meta:
    pairs = (line.partition(":") for line in read_lines(path))
    return {key.strip(): value.strip() for key, _, value in pairs}


class _Folder:
    """A study's files, found through its meta files."""

    def __init__(self, folder: Path, context: Context) -> None:
        paths = _meta_files(folder)
        if len({path.parent for path in paths}) != 1:
            raise InputError(
                f"{folder} should hold one cBioPortal study, with its meta_*.txt files."
            )
        self._folder, self._context, self._files = paths[0].parent, context, paths
        self._metas = [_read_meta(path) for path in paths]

    def read(self, options: PortalOptions) -> Study:
        asked = [name.strip() for name in options.layers.split(",")] if options.layers else []
        profiles = {name: meta for name in _PROFILES if (meta := self._profile(name))}
        for name in asked:
            if name not in profiles:
                raise InputError(
                    f"{self._folder} has no layer {name!r}. {suggestion(name, profiles)}"
                )
        layers = {name: self._layer(name, profiles[name]) for name in asked or profiles}
        clinical = self._clinical()
        group = "PATIENT_ID" if "PATIENT_ID" in clinical else None
        return Study(layers, clinical, group=group, files=tuple(self._files))

    def _profile(self, name: str) -> Meta | None:
        kind, datatypes = _PROFILES[name]
        found = [
            meta
            for datatype in datatypes
            for meta in self._with_datatype(datatype)
            if meta.get("genetic_alteration_type") == kind
            and "mirna" not in meta.get("stable_id", "")
            and "normal" not in meta.get("data_filename", "").replace("ref_normal", "")
        ]
        return found[0] if found else None

    def _with_datatype(self, datatype: str) -> list[Meta]:
        return [meta for meta in self._metas if meta.get("datatype", "").upper() == datatype]

    def _data(self, meta: Meta) -> Path:
        name = meta.get("data_filename", "")
        path = self._folder / name
        if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
            raise InputError(
                f"{self._folder}: a meta file names the data file {name!r}, which is not in the "
                "study's folder. Put it there, or remove its meta file."
            )
        self._files.append(path)
        return path

    def _layer(self, name: str, meta: Meta) -> Layer:
        path, context = self._data(meta), self._context
        context.tell(f"{name}: read from {path.name}.")
        layer: Layer
        if name == "mutation":
            options = context.options("maf", MafOptions)
            layer = load_maf(path, options, context, self._case_list("_sequenced"))
        else:
            layer = load_matrix(path, MatrixOptions(genes_in="rows"), context)
            if meta["datatype"].upper() == "DISCRETE_LONG":
                layer = _with_unaltered(layer, self._case_list("_cna"))
            if meta["datatype"].upper().startswith("DISCRETE"):
                layer = replace(layer, kind="calls")
        return self._on_panels(name, layer, meta)

    def _case_list(self, suffix: str) -> list[str]:
        for path in sorted(self._folder.glob("case_lists/[!.]*")):
            if _read_meta(path).get("stable_id", "").endswith(suffix):
                self._files.append(path)
                return read_list(path, "case_list_ids")
        return []

    def _on_panels(self, name: str, layer: Layer, meta: Meta) -> Layer:
        used = pd.Series(meta.get("gene_panel", ""), layer.samples.unique())
        for matrix in self._with_datatype("GENE_PANEL_MATRIX"):
            table = self._table(matrix, "SAMPLE_ID")
            if meta.get("stable_id") in table:
                used = table[meta["stable_id"]]
        used = used[~is_missing(used) & ~used.str.fullmatch(_EXOME, case=False)]
        if used.empty:
            return layer
        paths = sorted(self._folder.glob("**/[!.]*gene_panel*"))
        defined = {_read_meta(path).get("stable_id"): path for path in paths if path.is_file()}
        panels: dict[tuple[str, ...], pd.Index] = {}
        for panel, samples in used.groupby(used).groups.items():
            if panel in defined:
                self._files.append(defined[panel])
                genes = tuple(read_list(defined[panel], "gene_list"))
                panels[genes] = samples.append(panels.get(genes, samples[:0]))
        if absent := sorted(set(used) - set(defined)):
            self._context.tell(
                f"{name}: the study lacks the gene lists of the panels {examples(absent)}, so "
                "genes off them cannot be told from unaltered ones. Add data_gene_panel_*.txt.",
                warning=True,
            )
        if isinstance(layer, MutationLayer):
            layer = replace(layer, exome_wide=False)
        return on_panels(layer, panels) if panels else layer

    def _table(self, meta: Meta, key: str) -> pd.DataFrame:
        path = self._data(meta)
        table = read_table(path).drop_duplicates()
        require_columns(table, [key], path)
        if (twice := table[key].duplicated()).any():
            raise InputError(
                f"{path}, line {twice.idxmax()}: {table[key][twice].iloc[0]!r} appears twice with "
                "different values. Keep one row."
            )
        return table.set_index(key)

    def _clinical(self) -> pd.DataFrame:
        """The table of samples, each with its patient's attributes."""
        samples = self._with_datatype("SAMPLE_ATTRIBUTES") or self._with_datatype(
            "MIXED_ATTRIBUTES"
        )
        table = self._table(samples[0], "SAMPLE_ID") if samples else pd.DataFrame()
        for meta in self._with_datatype("PATIENT_ATTRIBUTES") if "PATIENT_ID" in table else ():
            patients = self._table(meta, "PATIENT_ID")
            table = table.join(patients.drop(columns=table.columns, errors="ignore"), "PATIENT_ID")
        return table


def _with_unaltered(layer: Layer, profiled: list[str]) -> Layer:
    """A long table of alterations has no row for a sample that was profiled and has none."""
    absent = pd.Index(profiled, dtype=str).difference(layer.samples)
    zeros = sparse.csr_array((len(absent), len(layer.genes)), dtype="float32")
    values = sparse.vstack([sparse.csr_array(layer.values), zeros])
    return Layer.of(values, layer.samples.append(absent), layer.genes)


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "A cBioPortal study with its meta files: a folder, a .tar.gz or cbioportal:STUDY_ID"
    register(CohortLoader("cbioportal", summary, is_study, load_study, PortalOptions))
