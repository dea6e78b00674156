"""The paper's prostate cohorts, from the archive that Elmarakeby et al. (2021) published."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd

from graphpath.data import Layer, Study
from graphpath.errors import InputError, counted
from graphpath.files import read_matrix, read_table, unpacked, zip_names
from graphpath.plugin import CohortLoader, Context, Options, Register, hookimpl
from graphpath_plugins.loaders.gene_panels import read_list

_CNA = "_database/prostate/processed/P1000_data_CNA_paper.csv"
_MUTATION = "_database/prostate/processed/P1000_final_analysis_set_cross_important_only.csv"
_LABELS = "_database/prostate/processed/response_paper.csv"
HASHES = {
    _CNA: "c69e0641bd93d370232174d67ca7425dd776d8e30c2902214d6c1b36b8ce7f33",
    _MUTATION: "99a8d1acfb9dfe21f6bb85fbda442b0e3ac0f74ff19f35546a232225e4f6798f",
    _LABELS: "29aa064cdf20418610d5b8a29b656b688bcc6daa3faf5949add68b2b93be806d",
}
_EXPRESSED = "_database/genes/tcga_prostate_expressed_genes_and_cancer_genes.csv"
_CODING = "_database/genes/HUGO_genes/protein-coding_gene_with_coordinate_minimal.txt"
_EXTERNAL = "_database/prostate/external_validation"
#: The metastatic cohort's table and then the primary cohort's, for each layer.
_EXTERNAL_TABLES = {
    "cna": (f"{_EXTERNAL}/Met500/Met500_cnv.txt", f"{_EXTERNAL}/PRAD/cnv_matrix.csv"),
    "mutation": (f"{_EXTERNAL}/Met500/Met500_mut_matrix.csv", f"{_EXTERNAL}/PRAD/mut_matrix.csv"),
}
_PAPERS_PROSTATE, _PAPERS_NEW = 95, 40


class ArchiveOptions(Options):
    archive: str = "https://zenodo.org/records/10775529/files/_database.zip?download=1"
    """The address of _database.zip, or the path of a copy."""
    prostate: str | None = None
    """For p1000-external, a file that lists Met500's 95 prostate samples."""


def is_p1000(location: str) -> bool:
    path = Path(location).expanduser()
    return location == "p1000" or path.name == "_database.zip" or _LABELS in zip_names(path)


def load_p1000(location: str, options: ArchiveOptions, context: Context) -> Study:
    archive = _locate(options.archive if location == "p1000" else location, context)
    with unpacked(archive, HASHES.__contains__) as folder:
        _verify(folder)
        layers = {"cna": _layer(folder / _CNA), "mutation": _layer(folder / _MUTATION)}
        labels = read_table(folder / _LABELS).set_index("id")
    context.cite("P1000 cohort: Armenia et al. 2018, as processed by Elmarakeby et al. 2021.")
    return _study(layers, labels, "P1000 prostate cancer")


def load_external(location: str, options: Options, context: Context) -> Study:
    """Met500's new prostate samples are metastatic and PRAD's primary. Each needs both layers."""
    settings = context.options("p1000", ArchiveOptions)
    archive = _locate(settings.archive, context)
    names = [name for pair in _EXTERNAL_TABLES.values() for name in pair]
    if absent := [name for name in names if name not in zip_names(archive)]:
        raise InputError(
            f"{archive} lacks {absent[0]}. The external cohorts are only in the full archive; "
            "pass that with --set p1000.archive=path/to/_database.zip."
        )
    if not settings.prostate:
        raise InputError(
            "Met500 holds many cancers, and its tables do not say which samples are prostate. "
            f"List those {_PAPERS_PROSTATE} ids, one on each line, with --set p1000.prostate=FILE."
        )
    with unpacked(archive, [*names, _LABELS].__contains__) as folder:
        met_cna, cna, met_mutation, mutation = (_frame(folder / name) for name in names)
        trained = read_table(folder / _LABELS)["id"].tolist() if (folder / _LABELS).exists() else []
    met_mutation.index = met_mutation.index.str.split(".").str[0]
    met_mutation = met_mutation.groupby(level=0).max()
    prostate = read_list(context.locate(settings.prostate), "case_list_ids")
    metastatic = _new_prostate(
        met_cna.columns.intersection(met_mutation.index), prostate, trained, context
    )
    cna = cna if cna.index.isin(mutation.index).any() else cna.T
    primary = cna.index.intersection(mutation.index)
    # Each cohort is one class, so any difference in how they are written would pass for biology.
    met_cna = _deep_events(met_cna.T, 2, names[0]).loc[metastatic]
    cna = _deep_events(cna, 2 if (cna.abs() > 1).any(axis=None) else 1, names[1]).loc[primary]
    tables = {
        "cna": _stack(met_cna, cna, np.nan),
        "mutation": _stack(met_mutation.loc[metastatic], mutation.loc[primary], 0).fillna(0),
    }
    context.tell(
        "PRAD gives only deep copy-number events, so Met500's shallow ones are left out too. "
        "PRAD's mutations include intronic calls, which cannot be told from the rest.",
        warning=True,
    )
    layers = {
        name: Layer.of(each, each.index, each.columns, "calls") for name, each in tables.items()
    }
    response = ["1"] * len(metastatic) + ["0"] * len(primary)
    labels = pd.DataFrame({"response": response}, metastatic.append(primary))
    context.cite(
        "External cohort: Met500 (Robinson et al. 2017) and PRAD (Fraser et al. 2017), as "
        "processed by Elmarakeby et al. 2021."
    )
    return _study(layers, labels, "Met500 and PRAD prostate cancer")


def _study(layers: dict[str, Layer], labels: pd.DataFrame, title: str) -> Study:
    labels = labels.assign(tumour=labels["response"].map({"1": "metastatic", "0": "primary"}))
    return Study(layers, labels, target="response", positive="1", title=title)


def _new_prostate(
    samples: pd.Index, prostate: list[str], trained: list[str], context: Context
) -> pd.Index:
    def patient(sample: str) -> str:
        return re.sub(r"^([A-Z]{2}_\d+)\D.*", r"\1", sample)

    kept = samples[samples.map(patient).isin(set(map(patient, prostate)))]
    seen = kept[kept.map(patient).isin(set(map(patient, trained)))]
    if len(seen) == len(kept):
        raise InputError(
            f"p1000.prostate lists {counted(prostate)} samples, and none is in Met500 "
            f"({counted(samples)}) but not in P1000. Spell the ids as Met500 does."
        )
    context.tell(
        f"Met500: {len(kept)} of {len(samples)} samples are listed as prostate, and {len(seen)} of "
        f"them are left out, being in P1000. The paper keeps {_PAPERS_NEW} of {_PAPERS_PROSTATE}.",
        warning=len(kept) - len(seen) != _PAPERS_NEW,
    )
    return kept.difference(seen)


def _deep_events(calls: pd.DataFrame, deep: int, name: str) -> pd.DataFrame:
    """Calls of -2, 0 and 2, from a table in which ``deep`` marks those events."""
    if (largest := calls.abs().max(axis=None)) != deep:
        raise InputError(
            f"{name} should mark deep events with -{deep} and {deep}, but its calls reach "
            f"{largest:g}, so their meaning cannot be told. Pass tables of your own with "
            "--external-omics."
        )
    if not (calls == 0).any(axis=None):  # only events are filled in
        calls = calls.fillna(0)
    return np.sign(calls) * 2 * (calls.abs() >= 0.75 * deep)


def gene_lists(context: Context) -> tuple[set[str], set[str]] | None:
    """The archive's expressed and protein-coding genes, if the cohort came from that archive."""
    for archive in context.files:
        if _EXPRESSED in zip_names(archive):
            with unpacked(archive, (_EXPRESSED, _CODING).__contains__) as folder:
                expressed = read_table(folder / _EXPRESSED).iloc[:, 0]
                return set(expressed), set(read_table(folder / _CODING, header=False).iloc[:, -1])
    return None


def _locate(location: str, context: Context) -> Path:
    def check(download: Path) -> None:
        with unpacked(download, HASHES.__contains__) as folder:
            _verify(folder)

    return context.locate(location, check=check, local="--cohort path/to/_database.zip")


def _verify(folder: Path) -> None:
    for name, expected in HASHES.items():
        path = folder / name
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != expected:
            raise InputError(
                f"{path} is missing or lacks the published SHA-256 hash, {expected}. Download the "
                "archive again, or pass tables of your own with --omics."
            )


def _layer(path: Path) -> Layer:
    table = read_matrix(path)
    return Layer.of(table.values, table.labels.iloc[:, 0].tolist(), table.columns)


def _frame(path: Path) -> pd.DataFrame:
    layer = _layer(path)
    return pd.DataFrame(layer.dense(), layer.samples, layer.genes)


def _stack(upper: pd.DataFrame, lower: pd.DataFrame, absent: float) -> pd.DataFrame:
    """Both cohorts' rows, with ``absent`` for a gene that only the other one lists."""
    parts = [part.loc[:, ~part.columns.duplicated(keep=False)] for part in (upper, lower)]
    genes = parts[0].columns.union(parts[1].columns)
    return pd.concat(
        [part.astype(float).reindex(columns=genes, fill_value=absent) for part in parts]
    )


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "The paper's 1,013 prostate tumours: p1000 to download them, or path/to/_database.zip"
    register(CohortLoader("p1000", summary, is_p1000, load_p1000, ArchiveOptions))
    summary = "The paper's external cohort, Met500 and PRAD, from the same archive"
    register(CohortLoader("p1000-external", summary, "p1000-external".__eq__, load_external))
