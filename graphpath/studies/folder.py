"""A study's folder: its own tables, and a run folder for each of its parts."""

from copy import copy
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from graphpath.errors import InputError, examples
from graphpath.experiment import Run, run_experiment
from graphpath.experiment.preparing import Loaded
from graphpath.plugin import Context


class StudyFolder:
    """Finished parts are reused unless ``overwrite``; parts with other inputs are refused."""

    def __init__(self, path: Path | str, study: str, context: Context, overwrite: bool) -> None:
        self.path = Path(path)
        # Each part has the settings of its own configuration.
        self.context = context.given(settings={})
        self._overwrite = overwrite
        self._marker = self.path / f".graphpath-{study}"
        if self.path.is_file():
            raise InputError(f"--out {path} is a file. Name a new folder.")
        names = sorted(entry.name for entry in self.path.glob("[!.]*"))
        if names and not self._marker.exists():
            raise InputError(
                f"{path} holds files that 'graphpath {study}' did not write ({examples(names)}), "
                "and they are never replaced. Give --out a new or empty folder."
            )

    def branched_context(self) -> Context:
        """A context whose further notes do not reach the other parts' reports."""
        return self.context.given(notes=list(self.context.notes))

    def with_fresh_context(self) -> Self:
        """For a part with inputs of its own, which the other parts' account does not describe."""
        other, context = copy(self), self.context
        other.context = Context(show=context.show, track=context.track, status=context.status)
        return other

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._marker.touch()

    def run(self, name: str, description: str, inputs: Loaded, **options: Any) -> Run:
        """``options`` are those of ``run_experiment``."""
        self.create()
        context = self.branched_context()
        context.tell(description)
        return run_experiment(
            inputs.dataset,
            inputs.network,
            inputs.config,
            self.path / "runs" / quote(name, safe=""),
            context=context,
            overwrite=self._overwrite,
            reuse=True,
            **options,
        )
