from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import OF_FITTING, takes_config
from graphpath.errors import InputError

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config(without=(*OF_FITTING, "models"))
def bench(
    config: "RunConfig",
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender takes.")] = 3,
    threads: Annotated[int | None, typer.Option(min=1, help="Default: torch's own.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the table to this CSV file.")] = None,
) -> None:
    """Time the kernel against the fallback, and PyTorch Geometric if it is installed."""
    import torch

    from graphpath.bench import CASES, run_bench
    from graphpath.experiment import load_inputs
    from graphpath.ops import resolve_backend

    resolve_backend("torch", config.device)
    if out is not None and out.exists():
        raise InputError(f"{out} exists already. Choose another --out.")
    if not config.cohort and not config.omics:
        config = config.replace(cohort="simulated")
    context = terminal_context()
    config, network, dataset = load_inputs(config, context)
    torch.set_num_threads(threads or torch.get_num_threads())
    table = run_bench(network, dataset, rounds=rounds, device=config.device, context=context)
    show_table(table, f"Median times on {config.device}, {torch.get_num_threads()} threads")
    for case, meaning in CASES.items():
        say(f"{case}: {meaning}")
    if "pyg (ms)" not in table:
        say("Install torch-geometric to time it too.")
    if out is not None:
        table.to_csv(out, index=False)
