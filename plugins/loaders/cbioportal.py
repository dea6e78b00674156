"""A cBioPortal study: a folder, an archive, or an id to download."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer, Study
from graphpath.errors import InputError, examples, suggestion
from graphpath.files import (
    AlterationList,
    Panel,
    is_archive,
    is_missing,
    read_header,
    read_lines,
    read_table,
    require_columns,
    unpacked,
    zip_names,
)
from graphpath.inputs import MatrixOptions, load_matrix
from graphpath.plugin import CohortLoader, Context, Options, Register, hookimpl, is_url
from graphpath_plugins.loaders.gene_panels import on_declared_panel, read_list, with_panels
from graphpath_plugins.loaders.maf import read_mutations
from graphpath_plugins.loaders.segment_tables import SegmentOptions
from graphpath_plugins.loaders.segments import load_segments
from graphpath_plugins.loaders.variants import MafOptions, NoSamples

Meta = dict[str, str]

_PREFIX = "cbioportal:"
_PUBLIC_STUDIES = "https://datahub.assets.cbioportal.org"
_PUBLIC_DATAHUB = "https://media.githubusercontent.com/media/cBioPortal/datahub/master"
_PANELS = "reference_data/gene_panels"
#: Each layer's kind of profile, and its data types, best first.
_PROFILES = {
    "cna": (
        "COPY_NUMBER_ALTERATION",
        ["DISCRETE", "DISCRETE_LONG", "LOG2-VALUE", "CONTINUOUS", "SEG"],
    ),
    "mutation": ("MUTATION_EXTENDED", ["MAF"]),
    "expression": ("MRNA_EXPRESSION", ["CONTINUOUS", "Z-SCORE"]),
}
_NOT_TUMOURS_GENES = re.compile(r"mirna|(?<!ref_)(?<![a-z])normals?(?![a-z])", re.IGNORECASE)
#: What cBioPortal's importer takes for a meta file: no hidden file, and no editor's backup.
_META = re.compile(r"(?!\.|.*~$).*(\b|_)meta(\b|[_0-9])", re.IGNORECASE)
#: The datahub's panels whose files are not named after them.
_PANEL_FILES = {
    "impact-heme-400": "heme400",
    "impact-heme-468": "heme468",
    "access129": "msk_access129",
}
_EXOME = "W[EXG]S.*"
#: A better kind of profile is preferred while it has this share of the fullest one's samples.
_NEARLY_ALL = 0.9


class PortalOptions(Options):
    layers: str | None = None
    """Which of cna, mutation and expression to read, with commas between. By default, all."""
    expression: str | None = None
    """The expression profile, by stable id or file name. By default, that with most samples."""
    cna: str | None = None
    """The copy-number profile, by stable id or file name. By default, discrete calls."""
    panels: str | None = None
    """Gene lists of panels that the study lacks: a folder, a URL, `download` or `never`."""
    url: str = _PUBLIC_STUDIES
    """Where `--cohort cbioportal:STUDY_ID` downloads from."""


def is_study(location: str) -> bool:
    path = Path(location).expanduser()
    if path.is_dir():
        return bool(_meta_files(path))
    if path.suffix.lower() == ".zip":
        return any(_META.match(Path(name).name) for name in zip_names(path))
    return location.startswith(_PREFIX) or is_archive(path)


def load_study(location: str, options: PortalOptions, context: Context) -> Study:
    path = Path(location).expanduser()
    if path.is_dir():
        return _Folder(path, options, context).read()
    if location.startswith(_PREFIX):
        url = f"{options.url.rstrip('/')}/{location.removeprefix(_PREFIX)}.tar.gz"
        path = context.download(url, local="--cohort path/to/study.tar.gz", max_bytes=4 * 2**30)
        options = options.model_copy(update={"panels": options.panels or "download"})
    with unpacked(path) as folder:
        return replace(_Folder(folder, options, context).read(), files=(path,))


def _meta_files(folder: Path) -> list[Path]:
    """Those in the folder itself, or else in the folder that it wraps."""
    for pattern in ("*", "*/*"):
        found = [p for p in sorted(folder.glob(pattern)) if _META.match(p.name) and p.is_file()]
        if found:
            return found
    return []


def _read_meta(path: Path) -> Meta:
    pairs = (line.partition(":") for line in read_lines(path))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _names(meta: Meta) -> list[str]:
    return [meta.get("data_filename", ""), *filter(None, [meta.get("stable_id")])]


def _count_samples(matrix: Path) -> int:
    about_genes = ("hugo_symbol", "entrez_gene_id", "cytoband")
    return sum(name.lower() not in about_genes for name in read_header(matrix))


class _Folder:
    """A study's files, found through its meta files."""

    def __init__(self, folder: Path, options: PortalOptions, context: Context) -> None:
        paths = _meta_files(folder)
        if len({path.parent for path in paths}) != 1:
            raise InputError(
                f"{folder} should hold one cBioPortal study, with its meta_*.txt files."
            )
        self._folder, self._context, self._files = paths[0].parent, context, paths
        self._options = options
        self._metas = [_read_meta(path) for path in paths]

    def read(self) -> Study:
        asked = list(filter(None, map(str.strip, (self._options.layers or "").split(","))))
        profiles = {name: metas for name in _PROFILES if (metas := self._profiles(name))}
        for name in asked:
            if name not in profiles:
                raise InputError(
                    f"{self._folder} has no layer {name!r}. {suggestion(name, profiles)}"
                )
        layers = {}
        for name in asked or profiles:
            try:
                layers[name] = self._layer(name, self._chosen(name, profiles[name]))
            except NoSamples:
                if len(asked or profiles) == 1:
                    raise
                self._context.tell(f"{name}: left out, since its file names no sample.")
        clinical = self._clinical
        group = "PATIENT_ID" if "PATIENT_ID" in clinical else None
        about = next((meta for meta in self._metas if "type_of_cancer" in meta), {})
        if about.get("citation"):
            self._context.cite(f"{about.get('name')}: {about['citation']}, from cBioPortal.")
        return Study(
            layers, clinical, group=group, files=tuple(self._files), title=about.get("name")
        )

    def _profiles(self, name: str) -> list[Meta]:
        """The layer's profiles, those of the best data type first."""
        kind, datatypes = _PROFILES[name]
        return [
            meta
            for datatype in datatypes
            for meta in self._with_datatype(datatype)
            if meta.get("genetic_alteration_type") == kind
            and not _NOT_TUMOURS_GENES.search(" ".join(_names(meta)))
            and (datatype != "SEG" or self._has_data(meta))
        ]

    def _chosen(self, name: str, metas: list[Meta]) -> Meta:
        by_name = {each: meta for meta in reversed(metas) for each in _names(meta)}
        if asked := getattr(self._options, name, None):
            if asked not in by_name:
                raise InputError(
                    f"{self._folder} has no {name} profile {asked!r}. {suggestion(asked, by_name)}"
                )
            metas = [by_name[asked]]
        chosen, *others = [meta for meta in metas if self._has_data(meta)] or metas
        why = ""
        if others and name == "expression":
            chosen, why = self._fullest([chosen, *others])
        elif others:
            why = f"; the others are {examples((_names(meta)[0] for meta in others), 10)}"
        choose = f" (--set cbioportal.{name}=FILE)" if why and name != "mutation" else ""
        self._context.tell(f"{name}: read from {_names(chosen)[0]}{why}{choose}.")
        return chosen

    def _fullest(self, metas: list[Meta]) -> tuple[Meta, str]:
        """Among those with nearly the most samples, values before z-scores and RNA-seq first."""
        sizes = [_count_samples(self._folder / meta["data_filename"]) for meta in metas]

        def merit(at: int) -> tuple[bool, bool, bool, int]:
            names = re.sub(r"[\W_]", "", " ".join(_names(metas[at])).lower())
            is_scaled = metas[at]["datatype"].upper() == "Z-SCORE" or "zscore" in names
            return sizes[at] >= _NEARLY_ALL * max(sizes), not is_scaled, "seq" in names, sizes[at]

        best, *rest = sorted(range(len(metas)), key=merit, reverse=True)
        others = ", ".join(f"{_names(metas[at])[0]} ({sizes[at]:,})" for at in rest)
        return metas[best], f", with {sizes[best]:,} samples, rather than {others}"

    def _has_data(self, meta: Meta) -> bool:
        name = Path(meta.get("data_filename", ""))
        return not name.is_absolute() and ".." not in name.parts and (self._folder / name).is_file()

    def _with_datatype(self, datatype: str) -> list[Meta]:
        return [meta for meta in self._metas if meta.get("datatype", "").upper() == datatype]

    def _data(self, meta: Meta) -> Path:
        name = meta.get("data_filename", "")
        path = self._folder / name
        if not self._has_data(meta):
            raise InputError(
                f"{self._folder}: a meta file names the data file {name!r}, which is not in the "
                "study's folder. Put it there, or remove its meta file."
            )
        self._files.append(path)
        return path

    def _layer(self, name: str, meta: Meta) -> Layer:
        path, context, datatype = self._data(meta), self._context, meta["datatype"].upper()
        context = context.given(layer=name)
        used = self._panel_matrix(meta)
        on_a_panel = used.index.intersection(self._clinical.index).tolist()
        layer: Layer
        if name == "mutation":
            sequenced = self._case_list("_sequenced") or on_a_panel
            layer = read_mutations(path, context.options("maf", MafOptions), context, sequenced)
        elif datatype == "SEG":
            options = context.options("segments", SegmentOptions)
            return load_segments(path, options, context, meta.get("reference_genome_id", ""))
        elif datatype == "DISCRETE_LONG":
            layer = _long_calls(path, self._case_list("_cna") or on_a_panel, context)
        elif _count_samples(path):
            layer = load_matrix(path, MatrixOptions(genes_in="rows"), context)
        else:
            raise NoSamples(f"{path} has no sample. Check that it is complete.")
        if datatype.startswith("DISCRETE"):
            layer = replace(layer, kind="calls")
        if used.empty and meta.get("gene_panel"):
            used = pd.Series(meta["gene_panel"], layer.samples.unique())
        return self._on_panels(name, layer, used[used.index.isin(layer.samples)])

    def _case_list(self, suffix: str) -> list[str]:
        for path in sorted(self._folder.glob("case_lists/[!.]*")):
            if _read_meta(path).get("stable_id", "").endswith(suffix):
                self._files.append(path)
                return read_list(path, "case_list_ids")
        return []

    def _panel_matrix(self, meta: Meta) -> pd.Series:
        """The panel of each sample that has one for this profile."""
        for matrix in self._with_datatype("GENE_PANEL_MATRIX"):
            table = self._table(matrix, "SAMPLE_ID")
            if meta.get("stable_id") in table:
                return table[meta["stable_id"]].loc[lambda used: ~is_missing(used)]
        return pd.Series(dtype=str)

    def _on_panels(self, name: str, layer: Layer, used: pd.Series) -> Layer:
        targeted = used[~used.str.fullmatch(_EXOME, case=False)]
        groups = targeted.groupby(targeted).groups
        panels = [Panel(panel, samples, self._genes(panel)) for panel, samples in groups.items()]
        absent = [panel.name for panel in panels if panel.genes is None]
        is_list = isinstance(layer, AlterationList)
        if absent and not (is_list and self._context.section("maf").get("panel")):
            self._context.tell(
                f"{name}: the study lacks the gene lists of the panels {examples(absent)}. Add "
                "--set cbioportal.panels=download, or =FOLDER of data_gene_panel_*.txt files.",
                warning=True,
            )
            # Otherwise a gene that only a wider panel has would pass for unaltered on the rest.
            if is_list and used.nunique() > 1 and not self._context.assay:
                panels = [p if p.genes is not None else _as_observed(p, layer) for p in panels]
        layer = with_panels(layer, panels) if panels else layer
        if not isinstance(layer, AlterationList):
            return layer
        are_all_known = not absent and bool(layer.samples.isin(used.index).all())
        return on_declared_panel(replace(layer, exome_wide=are_all_known), self._context)

    def _genes(self, panel: str) -> frozenset[str] | None:
        for path in self._panel_files(panel):
            if _read_meta(path).get("stable_id", "").lower() == panel.lower():
                # An archive's own files are gone after reading, and the archive stands for them.
                is_own = path.is_relative_to(self._folder)
                (self._files.append if is_own else self._context.record)(path)
                return frozenset(read_list(path, "gene_list"))
        return None

    def _panel_files(self, panel: str) -> Iterator[Path]:
        """The study's own, then those of the datahub, which are downloaded only when asked."""
        yield from filter(Path.is_file, sorted(self._folder.glob("**/[!.]*gene_panel*")))
        where, url = self._options.panels, self._options.url.rstrip("/")
        if where == "download":
            where = f"{_PUBLIC_DATAHUB if url == _PUBLIC_STUDIES else url}/{_PANELS}"
        if where and is_url(where):
            usual = _PANEL_FILES.get(panel.lower(), panel.lower())
            for spelling in dict.fromkeys([usual, panel, usual.replace("-", "_")]):
                name = f"data_gene_panel_{quote(spelling, safe='')}.txt"
                local = "--set cbioportal.panels=FOLDER (or =never)"
                if path := self._context.locate_if_present(where, name, local=local):
                    yield path
        elif where and where != "never":
            if not (folder := Path(where).expanduser()).is_dir():
                raise InputError(f"cbioportal.panels: {where} is not a folder. Check the path.")
            yield from _pulled(folder)
        elif not where:  # a study in a checkout of the datahub
            yield from _pulled(self._folder.resolve().parent.parent / _PANELS)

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

    @cached_property
    def _clinical(self) -> pd.DataFrame:
        """The table of samples, each with its patient's attributes."""
        samples = self._with_datatype("SAMPLE_ATTRIBUTES") or self._with_datatype(
            "MIXED_ATTRIBUTES"
        )
        table = self._table(samples[0], "SAMPLE_ID") if samples else pd.DataFrame()
        for meta in self._with_datatype("PATIENT_ATTRIBUTES") if "PATIENT_ID" in table else ():
            patients = self._table(meta, "PATIENT_ID")
            if len(patients) and not table["PATIENT_ID"].isin(patients.index).any():
                raise InputError(
                    f"{self._folder}: no PATIENT_ID of the samples "
                    f"({examples(table['PATIENT_ID'])}) is in the patient table "
                    f"{meta['data_filename']} ({examples(patients.index)}). Spell the ids the "
                    "same way in both."
                )
            table = table.join(patients.drop(columns=table.columns, errors="ignore"), "PATIENT_ID")
        return table


def _as_observed(panel: Panel, layer: Layer) -> Panel:
    """The panel with the genes that its samples show to be on it."""
    altered = layer.take(np.flatnonzero(layer.samples.isin(panel.samples))).alterations()
    return panel._replace(genes=frozenset(g.split("|")[0] for g in altered.index[altered > 0]))


def _pulled(folder: Path) -> Iterator[Path]:
    """A folder's panel files, less those that are still Git LFS pointers."""
    for path in sorted(folder.glob("[!.]*.txt")):
        with suppress(InputError):
            read_lines(path)
            yield path


def _long_calls(path: Path, profiled: list[str], context: Context) -> Layer:
    """A long table of alterations has no row for a sample that was profiled and has none."""
    layer = AlterationList.of(np.zeros((0, 0)), [], [])
    if not (profiled and read_table(path, columns=["Sample_Id"]).empty):
        layer = load_matrix(path, MatrixOptions(genes_in="rows"), context)
    samples = layer.samples.append(pd.Index(profiled, dtype=str).difference(layer.samples))
    values = sparse.csr_array(layer.values, copy=True)
    values.resize(len(samples), len(layer.genes))
    return replace(layer, values=values, samples=samples, assayed=np.ones(len(samples), bool))


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "A cBioPortal study with its meta files: a folder, a .tar.gz or cbioportal:STUDY_ID"
    register(CohortLoader("cbioportal", summary, is_study, load_study, PortalOptions))
