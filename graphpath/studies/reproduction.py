"""The paper's experiments, from Table 2 to Table 9 and from Figure 2 to Figure 4."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from graphpath.data import Dataset
from graphpath.errors import InputError
from graphpath.evaluation.splits import Split, draw_splits
from graphpath.experiment import Run, RunConfig, load_inputs
from graphpath.experiment.config import DEFAULT_REPEATS
from graphpath.experiment.preparing import Loaded, configured, prepared_options
from graphpath.files.spreadsheet import write_csv
from graphpath.inputs import CohortRequest, load_network
from graphpath.plugin import Context
from graphpath.studies import paper
from graphpath.studies.ablation import run_layer
from graphpath.studies.balanced import balanced_rates
from graphpath.studies.folder import StudyFolder
from graphpath.studies.tables import NotRun, Table, means, p_values, side_by_side, top_ten
from graphpath.studies.validation import read_external, with_own_archive, without_overlap

SUMMARY = "reproduction.md"
_FIGURES = {
    2: ("tsne.svg", "t-SNE of the inputs and of the graph embedding"),
    3: ("paper-pathways.svg", "pathways by output weight"),
    4: ("paper-genes.svg", "genes by the weights of their top pathways"),
}
Found = TypeVar("Found")
Contenders = Mapping[str, Loaded | NotRun]


def reproduce(
    config: RunConfig, out: Path | str, *, context: Context | None = None, overwrite: bool = False
) -> list[Table]:
    """Run what the inputs allow, and write each table beside the paper's.

    The models of ``config`` join the paper's five in Tables 2 and 6. Each model has a run folder
    of its own, so a repeated call fits only what is new.
    """
    config, context = configured(config, context)
    folder = StudyFolder(out, "reproduce", context, overwrite)
    inputs = load_inputs(config.replace(controls=False), folder.context)
    if (task := inputs.dataset.outcome.task) != "binary":
        raise InputError(f"The paper's outcome is binary, and this one is {task}. Check --target.")
    contenders = _contenders(inputs, folder.branched_context())
    external = _external(inputs, folder.branched_context())
    runs = {
        name: each if isinstance(each, NotRun) else _run(folder, name, f"Table 2: {name}.", each)
        for name, each in contenders.items()
    }
    lead = runs[paper.GRAPHPATH]
    assert isinstance(lead, Run)
    compared = side_by_side("model", {name: means(r) for name, r in runs.items()}, paper.TABLE_2)
    tables = [
        Table(2, "the models on the same splits", compared),
        Table(
            3, "GraphPath minus P-NET", p_values(lead, runs["pnet"], inputs.dataset, paper.TABLE_3)
        ),
        *_simulation(folder, inputs.config),
        _validation(folder, contenders, external),
        _ablation(folder, _alone(inputs, paper.GRAPHPATH, folder.context), lead),
        top_ten(8, lead, "pathway", paper.TABLE_8),
        top_ten(9, lead, "gene", paper.TABLE_9),
    ]
    _write(folder.path, tables, lead)
    return tables


def _draws(inputs: Loaded) -> list[Split] | None:
    """The paper's independent draws in place of a run's folds, unless the user gave splits."""
    config = inputs.config
    if config.splits or config.holdout:
        return None
    return draw_splits(inputs.dataset, config.repeats or DEFAULT_REPEATS, config.seed)


def _run(folder: StudyFolder, name: str, description: str, inputs: Loaded) -> Run:
    return folder.run(name, description, inputs, splits=_draws(inputs))


def _contenders(inputs: Loaded, context: Context) -> Contenders:
    """The inputs of each row of Table 2."""
    config = inputs.config

    def on_ppi() -> Loaded:
        if "ppi.interactions" not in config.settings:
            raise InputError("it needs protein interactions. Add --set ppi.interactions=FILE.")
        settings = {"ppi.source": context.registry.source(*config.plugin).name} | config.settings
        files = [name for name in config.plugin if name.endswith(".py")]
        derived = config.replace(plugin=(*files, "ppi"), settings=settings)
        network = load_network("ppi", config.pathways, configured(derived, context)[1])
        return _alone(Loaded(derived, network, inputs.dataset), paper.GRAPHPATH, context)

    def pnet() -> Loaded:
        given = context.given(settings=config.settings, network=inputs.network)
        prepared_options(context.registry.model("pnet"), given)
        return _alone(inputs, "pnet", context)

    optional = {
        "pnet": _unless_missing("pnet", pnet, "pnet.reactome" in config.settings, context),
        paper.ON_PPI: _unless_missing(
            paper.ON_PPI, on_ppi, "ppi.interactions" in config.settings, context
        ),
    }
    names = dict.fromkeys([*paper.TABLE_2, *config.models])
    return {name: optional.get(name) or _alone(inputs, name, context) for name in names}


def _external(inputs: Loaded, context: Context) -> Dataset | NotRun:
    config = inputs.config

    def load() -> Dataset:
        if config.cohort != "p1000" and "p1000.archive" not in with_own_archive(config):
            raise InputError("it needs the paper's archive. Add --set p1000.archive=FILE.")
        request = CohortRequest(cohort="p1000-external", positive="1")
        external = read_external(inputs, request, context).labelled
        assert external is not None
        return without_overlap(inputs.dataset, external, context)[0]

    return _unless_missing("Table 6", load, False, context)


def _unless_missing(
    name: str, load: Callable[[], Found], was_named: bool, context: Context
) -> Found | NotRun:
    """An input that the user named must load; one that is merely absent leaves a marked gap."""
    try:
        return load()
    except InputError as error:
        if was_named:
            raise
        context.tell(f"{name} will not be run: {error}", warning=True)
        return NotRun(str(error))


def _alone(inputs: Loaded, model: str, context: Context) -> Loaded:
    """One model, without the others' settings, so that mending theirs does not undo its run."""
    config = inputs.config
    foreign = {"ppi", *context.registry.models} - {model, *config.plugin}
    settings = {k: v for k, v in config.settings.items() if k.partition(".")[0] not in foreign}
    if config.cohort != "p1000":
        settings.pop("p1000.archive", None)
    settings.pop("p1000.prostate", None)
    return inputs._replace(config=config.replace(models=(model,), settings=settings))


def _simulation(folder: StudyFolder, config: RunConfig) -> list[Table]:
    config = config.replace(
        **dict(CohortRequest(cohort="paper-simulation")),
        plugin=("simulated",),
        pathways=None,
        splits=None,
        holdout=None,
        settings={"simulated.pathways": 800}
        | {k: v for k, v in config.settings.items() if k.startswith((paper.GRAPHPATH, "tune."))},
    )
    folder = folder.with_fresh_context()
    inputs = load_inputs(config.replace(models=tuple(paper.TABLE_4)), folder.context)
    runs = {
        name: _run(
            folder, f"simulation-{name}", f"Table 4: {name}.", _alone(inputs, name, folder.context)
        )
        for name in paper.TABLE_4
    }
    compared = side_by_side("model", {name: means(r) for name, r in runs.items()}, paper.TABLE_4)
    tests = p_values(runs[paper.GRAPHPATH], runs["mlp"], inputs.dataset, paper.TABLE_5)
    return [
        Table(4, "the simulation", compared),
        Table(5, "GraphPath minus the MLP on the simulation", tests),
    ]


def _validation(folder: StudyFolder, contenders: Contenders, external: Dataset | NotRun) -> Table:
    def rates(name: str, inputs: Loaded | NotRun) -> Mapping[str, object]:
        if isinstance(external, NotRun):
            return {"note": "Not run"}
        if isinstance(inputs, NotRun):
            return inputs.row()
        return balanced_rates(folder, f"external-{name}", inputs, external)

    ours = {name: rates(name, inputs) for name, inputs in contenders.items()}
    remark = f"Not run: {external.reason}" if isinstance(external, NotRun) else ""
    frame = side_by_side("model", ours, paper.TABLE_6, paper.RATES)
    return Table(6, "external validation", frame, remark)


def _ablation(folder: StudyFolder, inputs: Loaded, whole: Run) -> Table:
    def alone(layer: str) -> Run | NotRun:
        layers = inputs.dataset.cohort.layers
        if layer not in layers:
            return NotRun(f"the cohort has no layer named {layer}.")
        return run_layer(folder, inputs, layer, _draws(inputs)) if len(layers) > 1 else whole

    ours = {name: means(whole if name == "both" else alone(name)) for name in paper.TABLE_7}
    frame = side_by_side("layers", ours, paper.TABLE_7)
    return Table(7, "each layer alone", frame, "Our row for both layers is that of Table 2.")


def _write(folder: Path, tables: list[Table], lead: Run) -> None:
    size = "{repeats} splits of {samples:,} samples, with {pathways:,} pathways and {edges:,} edges"
    sections = [
        "# GraphPath beside Ma and Wang (2024)",
        f"Ours are means of {size.format_map(lead.manifest)}. "
        f"The paper's are means of 30 splits of P1000's {paper.SAMPLES:,} samples.",
    ]
    for table in tables:
        write_csv(table.frame, folder / f"table-{table.number}.csv")
        sections.append(table.markdown())
    for number, (name, title) in _FIGURES.items():
        drawn, copy = lead.folder / "figures" / name, f"figure-{number}.svg"
        shown = "Not drawn: the run has too little to show."
        if drawn.exists():
            shutil.copyfile(drawn, folder / copy)
            shown = f"![Figure {number}]({copy})"
        sections += [f"## Figure {number}: {title}", shown]
    (folder / SUMMARY).write_text("\n\n".join(sections) + "\n", encoding="utf-8")
