"""The ``graphpath`` command. Commands import what they need as they run, so help is quick."""

import atexit
import gc
import re
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from graphpath.cli.ablate import ablate
from graphpath.cli.activity import activity
from graphpath.cli.address_space import fit_within_limit, limit_in_mb, too_little
from graphpath.cli.bench import bench
from graphpath.cli.display import complain, warn
from graphpath.cli.export import export
from graphpath.cli.fetch import fetch
from graphpath.cli.plugins import plugins
from graphpath.cli.predict import predict
from graphpath.cli.reproduce import reproduce
from graphpath.cli.run import run
from graphpath.cli.subtypes import subtypes
from graphpath.cli.validate import validate
from graphpath.errors import InputError, is_out_of_memory
from graphpath.version import __version__

COMMANDS: list[Callable[..., None]] = [
    run,
    predict,
    export,
    activity,
    subtypes,
    ablate,
    validate,
    reproduce,
    fetch,
    plugins,
    bench,
]

#: How the loader, threads and parsers say that the address space is used up.
_NO_ROOM = re.compile("failed to map|cannot map|start new thread|out of memory|allocate memory")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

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


def _system_fault(error: Exception) -> str | None:
    if (limit := limit_in_mb()) and (is_out_of_memory(error) or _NO_ROOM.search(str(error))):
        return too_little(limit)
    if is_out_of_memory(error):
        return (
            "There is not enough memory. Finished work is kept: repeat the command with a "
            "lower --jobs, fewer layers or pathways, or on a larger machine."
        )
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return (
            f"{place}{error.strerror or error}. Check the path, its permissions and the free "
            "space, then repeat the command: finished work is kept."
        )
    return None


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            fit_within_limit()
            command(**arguments)
        except InputError as error:
            complain(str(error))
            raise typer.Exit(2) from None
        except BrokenPipeError:
            raise
        except Exception as error:
            if not (message := _system_fault(error)):
                raise
            complain(message)
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            complain("Interrupted. Repeat the command to carry on.")
            raise typer.Exit(130) from None

    return guarded


for _command in COMMANDS:
    app.command()(_without_tracebacks(_command))


def main() -> None:
    # Looking for garbage among the libraries' million objects takes a tenth of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *where: warn(str(message))
    app(prog_name="graphpath")
