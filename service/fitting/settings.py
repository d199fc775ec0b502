"""A task's settings: how a request changes them, and which of them go together."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from calibrators.methods import METHODS
from linc.schemas.calibration import AddExamplesRequest, Label, TaskSettings
from linc.schemas.tasks import StoredExample
from service.data.record import Scope
from service.errors import InvalidInput
from service.evidence.rules import not_for_several_labels
from service.prompts.defaults import DEFAULT_TEMPLATE
from service.prompts.labels import listed
from service.prompts.template import parse_template
from service.store.pool import Pool


def field_names(settings: TaskSettings) -> list[str]:
    template = DEFAULT_TEMPLATE if settings.template is None else settings.template
    return parse_template(template).fields


def declared_labels(settings: TaskSettings) -> list[str]:
    return [each if isinstance(each, str) else each.name for each in settings.labels or ()]


def other_labels(settings: TaskSettings) -> list[str]:
    """`other_label`, if there is one. It is a label of the task, even with no example."""
    return [settings.other_label] if settings.other_label else []


def method_options(settings: TaskSettings) -> dict[str, Any]:
    return settings.method_options.model_dump(exclude_defaults=True)


def next_settings(
    before: TaskSettings, request: AddExamplesRequest, labels: Sequence[str] = ()
) -> TaskSettings:
    """`labels` are those that the task has so far."""
    changes = request.model_dump(include=request.model_fields_set & set(TaskSettings.model_fields))
    if "method" in changes and not METHODS[changes["method"]].takes_options:
        changes.setdefault("method_options", {})
    if "shots" in changes or request.demonstrations is not None:
        changes.setdefault("ordering", "auto")
    values = before.model_dump()
    if request.rename_labels:
        # A label that is its own parent stays so when another joins it, and keeps any children.
        names = {*request.rename_labels.values(), *before.parents.values()}
        own = {label: label for label in labels if before.parents and label in names}
        values["parents"] = own | before.parents
        values = with_label_names(values, lambda name: request.rename_labels.get(name, name))
    return TaskSettings(**values | changes)


def with_label_names(settings: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    """Plain settings with their declared labels renamed. A merged label takes the other's words."""
    if settings.get("other_label"):
        settings = {**settings, "other_label": rename(settings["other_label"])}
    if settings.get("parents"):
        settings = {**settings, "parents": _renamed_parents(settings["parents"], rename)}
    if not settings.get("labels"):
        return dict(settings)
    labels: dict[str, Any] = {}
    for entry in settings["labels"]:
        label = {"name": entry} if isinstance(entry, str) else entry
        name = rename(label["name"])
        if name == label["name"] or name not in labels:
            labels[name] = label | {"name": name}
    return {**settings, "labels": list(labels.values())}


def _renamed_parents(parents: Mapping[str, str], rename: Callable[[str], str]) -> dict[str, str]:
    """A merged label goes under the parent of the one that it joins."""
    renamed: dict[str, str] = {}
    for label, parent in parents.items():
        name = rename(label)
        if name == label or name not in renamed:
            renamed[name] = parent
    return {label: parent for label, parent in renamed.items() if label != parent}


def with_new_labels(settings: TaskSettings, in_use: Sequence[str]) -> TaskSettings:
    """An answer may bring a label that was not declared."""
    declared = declared_labels(settings)
    if not declared:
        return settings
    new = [Label(name=label) for label in in_use if label not in declared]
    return settings.model_copy(update={"labels": [*(settings.labels or ()), *new]})


def has_waiting_settings(pool: Pool, scope: Scope) -> bool:
    """Whether the pool was given settings that the version with this scope has not taken over."""
    return pool.settings_number > scope.pool_settings_through


def waiting_settings(pool: Pool, scope: Scope) -> dict[str, Any]:
    if not has_waiting_settings(pool, scope):
        return {}
    return with_label_names(pool.settings, scope.naming.name_of)


def check_pool_fields(pool: Pool, settings: TaskSettings) -> None:
    names = field_names(settings)
    if set(names) != set(pool.fields):
        raise InvalidInput(
            "pool_fields",
            f"The template names {listed(names)}, and the pool was made for {listed(pool.fields)}. "
            "Send a `template` with those, or delete the pool and upload it again.",
        )


def check_feature_fields(settings: TaskSettings, multi_label: bool) -> None:
    names = settings.feature_fields
    if not names:
        return
    if multi_label:
        raise not_for_several_labels("`feature_fields`")
    if not METHODS[settings.method].reads_widely:
        raise InvalidInput(
            "invalid_feature_fields", "`feature_fields` needs the `method` `auto` or `wide`."
        )
    taken = [*field_names(settings), *StoredExample.model_fields]
    if clashes := [name for name in names if name in taken or names.count(name) > 1]:
        raise InvalidInput(
            "invalid_feature_fields",
            f"`feature_fields` has {clashes[0]!r}, which is there twice, is in the template, or "
            "has a meaning of its own in an example. Leave it out, or rename the column.",
        )


def check_method(settings: TaskSettings, examples: int, labels: int, multi_label: bool) -> None:
    name, options = settings.method, method_options(settings)
    if options and not METHODS[name].takes_options:
        takers = " or ".join(f"`{each}`" for each, spec in METHODS.items() if spec.takes_options)
        raise InvalidInput(
            "invalid_method_options", f"`method_options` are for {takers}. Set `method` to it."
        )
    if multi_label and not METHODS[name].takes_several_labels:
        raise not_for_several_labels(f"`method` {name!r}")
    if multi_label and settings.other_label:
        raise not_for_several_labels("`other_label`")
    if multi_label and settings.parents:
        raise not_for_several_labels("`parents`")
    if multi_label and settings.ordering not in {"auto", "given"}:
        raise not_for_several_labels(f"`ordering` {settings.ordering!r}")
    check_feature_fields(settings, multi_label)
    if METHODS[name].too_costly(examples, labels, options):
        raise InvalidInput(
            "fit_too_large",
            f"`{name}` would take too long on {examples} rows with {labels} labels. "
            "Use `wide`, or fewer rows or `epochs`.",
        )
