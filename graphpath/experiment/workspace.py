"""The run folder while it is being written: its lock, its stored tasks, and the final swap."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphpath.errors import InputError, examples
from graphpath.evaluation.controls import CONTROLS
from graphpath.experiment.identity import Identity
from graphpath.experiment.plan import TaskKey
from graphpath.store.archive import files_under
from graphpath.store.run import MANIFEST, Run, json_bytes, read_json, write_atomically

UNFINISHED = "unfinished"
_TASK_FILE = re.compile(rf".+_(\d+|final)_(real|{'|'.join(CONTROLS)})\.zip(\.partial)?")
_LOCK = ".graphpath.lock"


class Workspace:
    """Work is kept under ``unfinished/``, so an earlier run stays whole until it is replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._work = folder / UNFINISHED
        self._tasks = self._work / "tasks"
        #: A run within the work, as a validation has for its models.
        self.part = self._work / ".part"
        self._identity = self._work / "identity.json"
        # Lists the files in the folder that are ours while no manifest does.
        self._owned = self._work / "owned.json"

    def check(self, *, may_be_finished: bool) -> None:
        """Refuse a folder that holds something else, or a finished run unless that is allowed."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"--out {self.folder} is a file. Name a new folder.")
        if self._identity.exists():
            return
        if (self.folder / MANIFEST).exists():
            Run(self.folder)
            if not may_be_finished:
                raise self._finished_error()
            return
        names = sorted(path.name for path in self.folder.glob("[!.]*"))
        if not any(self._work.glob("[!.]*")):
            names = [name for name in names if name != UNFINISHED]
        if names:
            raise InputError(
                f"{self.folder} holds files that are not a run's ({examples(names)}), and they are "
                "never deleted. Give --out a new or empty folder."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is writing to {self.folder}. Wait, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def begin(self, identity: Identity, *, overwrite: bool, reuse: bool) -> Run | None:
        """Carry on, or start afresh; or return the finished run, where that may be reused."""
        self.check(may_be_finished=overwrite or reuse)
        changes = []
        # Where the record of the inputs is damaged, nothing vouches for the tasks, and they go.
        if before := _read_if_whole(self._identity):
            changes = identity.changes_since(Identity(**before))
            if not changes:
                return None
        if not overwrite and (self.folder / MANIFEST).exists():
            finished = Run(self.folder)
            if "data_digest" not in finished.manifest:  # a model that an estimator saved
                raise self._finished_error()
            changes = identity.changes_since(Identity.of_finished(finished.manifest))
            if reuse and not changes:
                return finished
            raise self._finished_error(f" ({'; '.join(changes)})" if changes else "")
        if changes and not overwrite and (self._stored_tasks() or any(self.part.rglob("*.zip"))):
            raise InputError(
                f"{self.folder} holds an unfinished run with other inputs or settings: "
                f"{'; '.join(changes)}. Repeat its command to carry on, choose another --out, or "
                "add --overwrite to start again."
            )
        for path in self._stored_tasks():
            path.unlink()
        shutil.rmtree(self.part, ignore_errors=True)
        write_atomically(self._identity, json_bytes(asdict(identity)))
        return None

    def task_path(self, key: TaskKey) -> Path:
        return self._tasks / f"{key.name}.zip"

    def store(self, key: TaskKey, result: bytes) -> None:
        write_atomically(self.task_path(key), result)

    def stage(self) -> Path:
        """An empty folder in which to write the results."""
        staged = self._work / ".staged"
        if staged.exists():
            shutil.rmtree(staged)
        staged.mkdir()
        return staged

    def publish(self, staged: Path) -> Run:
        """Put the staged results in place of the earlier run's files, the manifest last."""
        owned = set(_read_if_whole(self._owned) or ())
        if (self.folder / MANIFEST).exists():
            owned |= {MANIFEST, *Run(self.folder).manifest["files"]}
        new = files_under(staged)
        if taken := [name for name in new if name not in owned and (self.folder / name).exists()]:
            raise InputError(
                f"The results would replace {examples(taken)} in {self.folder}, which no run "
                "wrote. Move them, and repeat the command."
            )
        write_atomically(self._owned, json_bytes(sorted(owned.union(new))))
        (self.folder / MANIFEST).unlink(missing_ok=True)
        # Only files that are really in the folder, whatever a manifest may name.
        for name in owned.intersection(files_under(self.folder)):
            self._remove(name)
        for name in sorted(new, key=lambda name: name == MANIFEST):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.folder / name)
        self._identity.unlink()
        shutil.rmtree(staged)
        shutil.rmtree(self.part, ignore_errors=True)
        for path in (*self._stored_tasks(), self._owned):
            self._remove(path.relative_to(self.folder).as_posix())
        return Run(self.folder)

    def _stored_tasks(self) -> list[Path]:
        """Ours alone, whole or half written: users may keep files of their own here too."""
        return [path for path in self._tasks.glob("*") if _TASK_FILE.fullmatch(path.name)]

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink()
        with suppress(OSError):  # a folder that still holds something stays
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()

    def _finished_error(self, detail: str = "") -> InputError:
        return InputError(
            f"{self.folder} already holds a finished run{detail}. Choose another --out, or add "
            "--overwrite to replace it."
        )


def _read_if_whole(path: Path) -> Any:
    with suppress(FileNotFoundError, InputError):
        return read_json(path)
