"""Give every batch its terms, and forget the digests that cannot be worked out again

Format 1 did not store the thresholds that a batch decides by. For one that has not ended, they are
worked out here by the service's own rules, as a batch that is submitted now would have them.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from linc.schemas.calibration import VersionDetails
from linc.schemas.prediction import PredictOptions
from service.data.record import Scope
from service.evidence.choice import FreshTest, History, choose_evidence
from service.evidence.outcomes import Outcomes
from service.evidence.rules import Goals, rules_for

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    connection, schema = op.get_bind(), sa.MetaData()
    schema.reflect(connection, only=["jobs", "versions", "looks"])
    jobs, versions, looks = (schema.tables[name] for name in ("jobs", "versions", "looks"))
    batches = jobs.c.kind == "batch"
    # A batch's idempotency key still finds it, by its task alone.
    connection.execute(jobs.update().where(batches).values(request_digest=None))

    for job in connection.execute(jobs.select().where(batches, jobs.c.terms.is_(None))).all():
        of_job = versions.select().filter_by(task=job.task, number=job.version)
        version = connection.execute(of_job).first()
        terms: dict[str, Any] = {
            "policy": {},
            "guarantee": None,
            "recall_guarantee": None,
            "warnings": [],
            "labels": sorted(version.summary["labels"]) if version else [],
            "multi_label": False,
        }
        if job.request and version and version.document:
            tests = looks.select().where(looks.c.task == job.task, looks.c.outcomes.is_not(None))
            terms |= _rules(job, version, connection.execute(tests.order_by(looks.c.number)).all())
        connection.execute(jobs.update().filter_by(id=job.id).values(terms=terms))


def _rules(job: Any, version: Any, tests: Any) -> dict[str, Any]:
    details = VersionDetails(**json.loads(version.document)["details"])
    history = History(
        version.number,
        sorted(details.labels),
        Scope(**version.scope),
        Outcomes.load(version.estimate) if version.estimate else None,
        [
            FreshTest(x.number, x.version, x.task_wide, x.drifted, Outcomes.load(x.outcomes))
            for x in tests
        ],
    )
    goals = Goals.of(PredictOptions(**job.request))
    return rules_for(details, choose_evidence(history), goals).model_dump(mode="json")
