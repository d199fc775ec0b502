"""Stands in for a person at the queue, with answers from a data set or a simulation."""

from typing import Any

from benchmarks.embedded import TASK, Embedded
from benchmarks.harness import Rows
from linc.schemas.calibration import Calibration
from linc.schemas.discovery import DiscoverRequest, Discovery
from linc.schemas.pool import Answer, FitRequest, PoolRequest, QueueRequest
from linc.schemas.shares import Shares, SharesRequest
from service.fitting.new_version import fit_pool
from service.pool import labelling
from service.pool.discover import discover
from service.pool.shares import shares_of
from service.pool.sources import listed_inputs
from service.pool.upload import Upload, add_rows
from service.queue.answers import store_answers
from service.queue.serve import next_rows


class Labeller:
    def __init__(self, service: Embedded, rows: Rows, **settings: Any) -> None:
        self.service, self.given = service, list[str]()
        self.answered: list[str] = []  # ids
        self._truth = {str(index): row["label"] for index, row in enumerate(rows)}
        inputs = [row | {"id": index, "label": None} for index, row in enumerate(rows)]
        request = PoolRequest(**settings)
        deletions = service.context.tasks.deletions(TASK)
        upload = Upload(TASK, request, listed_inputs(inputs), deletions)
        service.runner.run(add_rows(service.context, upload))

    def label_until(self, count: int, batch: int = 20, **options: Any) -> None:
        """The queue learns from each batch before the next is chosen."""
        run, context = self.service.runner.run, self.service.context
        while (wanted := min(count - len(self.given), batch)) > 0:
            request = QueueRequest(count=wanted, wait=True, **options)
            if not (items := run(next_rows(context, TASK, request)).items):
                return
            answers = [Answer(id=item.id, label=self._truth[item.id]) for item in items]
            run(store_answers(context, TASK, answers, labelling.Labeller()))
            self.answered += [item.id for item in items]
            self.given += [self._truth[item.id] for item in items]

    def fit(self, **options: Any) -> Calibration:
        request = FitRequest(**options)
        return self.service.version(
            self.service.runner.run(fit_pool(self.service.context, TASK, request))
        )

    def shares(self, **options: Any) -> Shares:
        request = SharesRequest(**options)
        return self.service.runner.run(shares_of(self.service.context, TASK, request))

    def discover(self, **options: Any) -> Discovery:
        request = DiscoverRequest(**options)
        return self.service.runner.run(discover(self.service.context, TASK, request))

    def __enter__(self) -> "Labeller":
        return self

    def __exit__(self, *_: object) -> None:
        self.service.delete_task()
