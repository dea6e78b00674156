"""Everything that decides a run, as the command line, a TOML file or a caller gives it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import ConfigDict, Field, ValidationError, field_validator

from graphpath.errors import InputError, suggestion
from graphpath.inputs.request import CohortRequest
from graphpath.training import Backend

DEFAULT_REPEATS = 30
#: A TOML file names things as the command line does, where a repeatable option is singular.
_FLAG_NAMES = {"models": "model", "covariates": "covariate", "settings": "set"}
_LOCATIONS = ("pathways", "cohort", "labels", "splits")
Locations = str | tuple[str, ...]


class RunConfig(CohortRequest):
    """The options of ``graphpath run``. ``settings`` holds the ``--set`` keys.

    ``plugin`` is the pathway source's name, or plugin files, or both. Without ``repeats``
    there are 30, or as many as the ``splits`` file holds. ``cohort``, ``labels`` and each layer
    of ``omics`` may have a location for each of several studies, which are pooled.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    cohort: Locations | None = None  # type: ignore[assignment]
    omics: dict[str, Locations] = {}  # type: ignore[assignment]  # noqa: RUF012
    labels: Locations | None = None  # type: ignore[assignment]
    plugin: tuple[str, ...] = ()
    pathways: str | None = None
    splits: str | None = None
    models: tuple[str, ...] = Field(default=("graphpath",), min_length=1)
    repeats: int | None = Field(default=None, ge=1, le=10_000)
    folds: int = Field(default=10, ge=2, le=1000)
    holdout: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
    epochs: int | None = Field(default=None, ge=1)
    controls: bool = False
    backend: Backend = "auto"
    device: str = "cpu"
    jobs: int | None = Field(default=None, ge=1)
    scheduler: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)

    @field_validator("plugin", "models", "covariates", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("models")
    @classmethod
    def _each_once(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(models))

    @field_validator("pathways", "cohort", "labels", "splits", "omics", "settings", mode="before")
    @classmethod
    def _paths_as_text(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: cls._paths_as_text(item) for key, item in value.items()}
        return str(value) if isinstance(value, Path) else value

    @field_validator("cohort", "labels", "omics", mode="before")
    @classmethod
    def _one_for_each_study(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: cls._one_for_each_study(item) for key, item in value.items()}
        if not isinstance(value, list | tuple):
            return value
        locations = tuple(map(cls._paths_as_text, value))
        return locations if len(set(map(str, locations))) > 1 else next(iter(locations), None)

    @classmethod
    def read(cls, path: Path | str) -> Self:
        """A TOML file's options. Its relative paths start from the folder that it is in."""
        try:
            given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
        known = {_FLAG_NAMES.get(name, name): name for name in cls.model_fields}
        for key in given:
            if key not in known and key not in cls.model_fields:
                raise InputError(f"{path}: {key!r} is not a key. {suggestion(key, known)}")
        fields = {known.get(key, key): value for key, value in given.items()}
        if isinstance(fields.get("settings"), dict):
            fields["settings"] = _flatten(fields["settings"])
        return cls._checked(fields, f"{path}: ").anchored(Path(path).parent)

    def write(self, path: Path) -> None:
        given = {name: value for name, value in self.recipe().items() if value is not None}
        options = {_FLAG_NAMES.get(name, name): value for name, value in given.items()}
        path.write_text(tomli_w.dumps(options), encoding="utf-8")

    def replace(self, **fields: Any) -> Self:
        return self._checked(dict(self) | fields, "--")

    def recipe(self) -> dict[str, Any]:
        """The options that results depend on, as plain values."""
        return self.model_dump(mode="json", exclude={"jobs", "scheduler"})

    def cohort_requests(self) -> list[dict[str, Any]]:
        """The fields of a `CohortRequest` for each study. A location given once is all studies'."""
        given = {"--cohort": self.cohort, "--labels": self.labels}
        given |= {f"--omics {name}": each for name, each in self.omics.items()}
        counts = {flag: len(each) for flag, each in given.items() if isinstance(each, tuple)}
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{count} for {flag}" for flag, count in counts.items())
            raise InputError(
                f"The numbers of studies differ: {listed}. Give each option once for all the "
                "studies, or once for each, in the same order."
            )

        def of(locations: Locations | None, study: int) -> str | None:
            return locations[study] if isinstance(locations, tuple) else locations

        return [
            {name: getattr(self, name) for name in CohortRequest.model_fields}
            | {"cohort": of(self.cohort, study), "labels": of(self.labels, study)}
            | {"omics": {name: of(each, study) for name, each in self.omics.items()}}
            for study in range(max(counts.values(), default=1))
        ]

    def anchored(self, base: Path) -> Self:
        """A copy in which every value that names a file or folder under ``base`` is absolute."""

        def anchor(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(anchor, value))
            exists = isinstance(value, str) and value and os.path.exists(base / value)  # noqa: PTH110
            return str((base / value).resolve()) if exists else value

        return self.replace(
            **{name: anchor(getattr(self, name)) for name in _LOCATIONS},
            plugin=[anchor(name) if name.endswith(".py") else name for name in self.plugin],
            omics={layer: anchor(path) for layer, path in self.omics.items()},
            settings={
                key: anchor(value) if _may_be_path(key, value) else value
                for key, value in self.settings.items()
            },
        )

    @classmethod
    def _checked(cls, fields: Mapping[str, Any], place: str) -> Self:
        try:
            return cls(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else "options"
            option = place + _FLAG_NAMES.get(name, name)
            raise InputError(f"{option} cannot be {first['input']!r}. {first['msg']}.") from None


def _flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads the key ``kegg.families`` as a table in a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_section = isinstance(value, dict) and not prefix and "." not in key
        flat |= _flatten(value, f"{key}.") if is_section else {prefix + key: value}
    return flat


def _may_be_path(key: str, value: Any) -> bool:
    """A folder that happens to be called ``1``, ``site`` or ``table`` must not capture a value."""
    return key != "batch" and not key.endswith(".source") and not str(value).isdigit()
