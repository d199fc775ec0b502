"""How a new version differs from its parent, in words for the list of versions."""

from service.data.record import Snapshot
from service.data.teaching import teaching
from service.fitting.draft import Draft
from service.fitting.parent import Parent
from service.prompts.labels import listed


def changes_of(draft: Draft, *, model: str, has_student: bool) -> list[str]:
    """They name no row, since an erasure does not reach them."""
    parent = draft.parent
    if parent is None:
        return [f"Made from {_examples(len(draft.examples))}."]
    changes = _row_changes(draft, parent) + _label_changes(draft, parent)
    if model != parent.settings.model:
        changes.append(f"The model is now {model}.")
    earlier = dict(parent.settings)
    settings = [
        name
        for name, value in draft.settings
        if name not in {"labels", "model", "multi_label"} and value != earlier[name]
    ]
    if settings:
        changes.append(f"Settings changed: {', '.join(settings)}.")
    if has_student != parent.had_student:
        changes.append("A student was added." if has_student else "The student was dropped.")
    return changes or ["Made again from the same examples."]


def _row_changes(draft: Draft, parent: Parent) -> list[str]:
    # Under today's names, so that a rename corrects no row.
    scope = parent.scope.changed(naming=draft.scope.naming)
    before = {row.origin: row.labels for row in teaching(Snapshot.of(draft.stored, scope))}
    after = {row.origin: row.labels for row in draft.examples}
    counts = {
        "added": len(after.keys() - before.keys()),
        "corrected": sum(before[row] != after[row] for row in before.keys() & after.keys()),
        "taken out": len(before.keys() - after.keys()),
    }
    return [f"{_examples(count)} {what}." for what, count in counts.items() if count]


def _label_changes(draft: Draft, parent: Parent) -> list[str]:
    name_now = {
        name: draft.scope.naming.name_of(parent.scope.naming.category_of(name))
        for name in parent.labels
    }
    changes = []
    for old, new in name_now.items():
        if old != new:
            verb = "merged into" if name_now.get(new) == new else "renamed to"
            changes.append(f"{old!r} {verb} {new!r}.")
    if added := sorted(set(draft.labels) - set(name_now.values())):
        changes.append(f"Labels added: {listed(added)}.")
    if dropped := sorted(set(name_now.values()) - set(draft.labels)):
        changes.append(f"Labels dropped: {listed(dropped)}.")
    return changes


def _examples(count: int) -> str:
    return "1 example" if count == 1 else f"{count:,} examples"
