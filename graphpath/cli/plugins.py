from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

from graphpath.cli.display import say, warn
from graphpath.cli.options import Plugin

if TYPE_CHECKING:
    from graphpath.plugin import Options


def plugins(plugin: Plugin = None) -> None:
    """List pathway sources, loaders and models, with their settings."""
    from graphpath.plugin.registry import Registry
    from graphpath.plugin.settings import CORE_SECTIONS, LAYER_SECTIONS

    registry = Registry()
    registry.source(*plugin or ())
    kinds: dict[str, dict[str, Any]] = {
        "Pathway sources (--plugin)": registry.sources,
        "Omics loaders (--omics)": registry.omics_loaders,
        "Cohort loaders (--cohort)": registry.cohort_loaders,
        "Models (--model)": registry.models,
    }
    for title, specs in kinds.items():
        say(title, "bold")
        for spec in specs.values():
            say(f"  {spec.name:<17} {spec.summary}")
            _show_settings(spec.name, spec.options)
        say("")
    say("Other settings (--set)", "bold")
    for section, options in CORE_SECTIONS.items():
        _show_settings(section, options)
    for section, meaning in LAYER_SECTIONS.items():
        say(f"      {section}.LAYER {meaning}", "dim")
    for failure in registry.failures:
        warn(str(failure))


def _show_settings(section: str, options: "type[Options]") -> None:
    for name, field in options.model_fields.items():
        key = f"{section}.{name}" if section else name
        value = field.get_default(call_default_factory=True)
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        default = "required" if field.is_required() else f"default {value}"
        text = " ".join((field.description or "").split())
        say(f"      {key} ({_type_name(field.annotation)}, {default}) {text}", "dim")


def _type_name(kind: Any) -> str:
    origin = get_origin(kind)
    inner = [part for part in get_args(kind) if part not in (type(None), ...)]
    if origin is Literal:
        return "|".join(map(str, inner))
    if origin is Annotated:
        return _type_name(inner[0])
    if origin in (list, tuple, set, frozenset):
        return f"list of {_type_name(inner[0])}"
    return "|".join(map(_type_name, inner)) or getattr(kind, "__name__", str(kind))
