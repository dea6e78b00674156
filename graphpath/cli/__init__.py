"""The ``graphpath`` command. Commands import what they need as they run, so help is quick."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from graphpath.cli.ablate import ablate
from graphpath.cli.bench import bench
from graphpath.cli.display import complain, warn
from graphpath.cli.fetch import fetch
from graphpath.cli.plugins import plugins
from graphpath.cli.predict import predict
from graphpath.cli.reproduce import reproduce
from graphpath.cli.run import run
from graphpath.cli.validate import validate
from graphpath.errors import InputError, is_out_of_memory
from graphpath.version import __version__

COMMANDS: list[Callable[..., None]] = [
    run,
    predict,
    ablate,
    validate,
    reproduce,
    fetch,
    plugins,
    bench,
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"graphpath {__version__}")
        raise typer.Exit


@app.callback()
def _graphpath(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Stratify patients from multi-omics data with graph attention over pathways."""


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except InputError as error:
            complain(str(error))
            raise typer.Exit(2) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            complain(
                f"{place}{error.strerror or error}. Check the path, its permissions and the free "
                "space, then repeat the command: finished work is kept."
            )
            raise typer.Exit(2) from None
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            complain(
                "There is not enough memory. Finished work is kept: repeat the command with a "
                "lower --jobs, fewer layers or pathways, or on a larger machine."
            )
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            complain("Interrupted. Repeat the command to carry on.")
            raise typer.Exit(130) from None

    return guarded


for _command in COMMANDS:
    app.command()(_without_tracebacks(_command))


def main() -> None:
    warnings.showwarning = lambda message, *where: warn(str(message))
    app(prog_name="graphpath")
