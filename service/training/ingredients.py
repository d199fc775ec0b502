"""All that a version is made from, once the model has done its part."""

from dataclasses import dataclass

from calibrators.method import MethodSpec
from linc.schemas.common import Usage
from service.reading.rows import Row
from service.reading.stored import StoredReadings
from service.training.distilling import (
    Unlabelled,
)
from service.training.draft import Draft
from service.training.gathering import Gathered
from service.training.ordering import OrderSearch
from service.training.parent import Parent
from service.training.reuse import Reusable


@dataclass(frozen=True)
class Ingredients:
    draft: Draft
    parent: Parent | None
    method: MethodSpec
    shown: list[Row]
    rows: list[Row]  # those of `gathered`
    search: OrderSearch
    stored: StoredReadings
    gathered: Gathered
    usage: Usage
    unlabelled: Unlabelled | None = None  # for a student

    @property
    def reusable(self) -> Reusable:
        return Reusable(
            settings=self.draft.settings,
            key=self.stored.key,
            plan=self.stored.plan,
            reference=self.stored.reference,
            found_probes=bool(self.rows),
        )
