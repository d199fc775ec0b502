"""What is on record about a version, even once its document has been erased."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from service.reading.rows import Row
from service.store.members import Members, Role
from service.store.rows import RowStore
from service.versions.outcomes import Outcomes


@dataclass(frozen=True)
class PastEvaluation:
    version: int
    created_at: datetime
    fell: bool
    outcomes: Outcomes


@dataclass(frozen=True)
class History:
    version: int
    estimate: Outcomes | None  # from cross-validation
    evaluations: list[PastEvaluation]  # oldest first; of other versions too, after a drift

    def way(self, answer_with: str) -> "History":
        def in_that_way(each: PastEvaluation) -> PastEvaluation:
            alone = each.version == self.version and answer_with in each.outcomes.fallen_ways
            return replace(each, fell=each.fell or alone, outcomes=each.outcomes.way(answer_with))

        evaluations = [*map(in_that_way, self.evaluations)]
        return History(self.version, self.estimate and self.estimate.way(answer_with), evaluations)


def member_rows(
    store: RowStore, task: str, members: Members, events: Iterable[int] | None = None
) -> list[Row]:
    """The version's rows in order, erased ones too; or only those `events`."""
    roles = dict(zip(members.events, members.roles, strict=True))
    wanted = members.events if events is None else list(events)
    found = store.events(task, wanted)
    return [
        Row(
            id=event["id"] or "",
            fields=event["fields"] or {},
            labels=tuple(event["labels"]),
            digest=event["digest"] or "",
            role=Role(roles[number]),
            event=number,
            origin=event["origin"],
            labelled_at=event["created_at"],
        )
        if (event := found.get(number))
        else Row("", {}, (), "", Role(roles[number]), event=number)  # deleted a moment ago
        for number in wanted
    ]
