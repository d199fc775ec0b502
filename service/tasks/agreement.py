"""How far a task's labellers agree, and what that means for a target."""

from collections import defaultdict
from datetime import UTC, datetime
from statistics import mean

from calibrators.agreement import agreeing_share, krippendorff_alpha, observed_agreement
from calibrators.metrics import accuracy_interval
from linc.schemas.agreement import MOST_DISPUTES, Agreement, Dispute, LabellerAgreement
from linc.schemas.common import Notice
from service.context import Context
from service.data.opinions import open_disputes, votes_by_row
from service.data.record import Scope, Snapshot
from service.data.teaching import standing_labels
from service.reading.rows import as_sent
from service.store.tasks import TaskState

FEWEST_ROWS_TO_WARN = 10


def agreement_of(context: Context, task: str) -> Agreement:
    """Over the rows of the pool and the audit that two or more people labelled. It blocks."""
    state = context.tasks.state(task)
    snapshot, multi_label = _answers_now(context, state)
    standing = standing_labels(snapshot)
    votes = votes_by_row(snapshot, standing)
    said = {
        row: {name: snapshot.scope.naming.labels_of(x.categories) for name, x in own.items()}
        for row, own in votes.items()
        if len(own) > 1
    }
    if not said:
        return Agreement(
            rows=0, agreement=None, interval=None, alpha=None, by_labeller={}, disputes=[]
        )

    shares = defaultdict(list)
    for own in said.values():
        for name, label in own.items():
            shares[name].append(agreeing_share(label, list(own.values())))
    disputed = context.record.rows(state, open_disputes(snapshot, votes, standing)[:MOST_DISPUTES])
    rows = [list(own.values()) for own in said.values()]
    agreement = observed_agreement(rows)
    return Agreement(
        rows=len(rows),
        agreement=agreement,
        interval=accuracy_interval(agreement, len(rows)),
        alpha=krippendorff_alpha(rows),
        by_labeller={
            name: LabellerAgreement(rows=len(own), agreement=mean(own))
            for name, own in sorted(shares.items())
        },
        disputes=[
            Dispute(
                id=row.id,
                fields=row.fields,
                labels={name: as_sent(label, multi_label) for name, label in said[number].items()},
            )
            for number, row in sorted(disputed.items())
        ],
    )


def _answers_now(context: Context, task: TaskState) -> tuple[Snapshot, bool]:
    """Under the active version's names, and whether a row can have several labels."""
    scope, multi_label = Scope(), False
    if task.active_version:
        stored = context.versions.get(task.name, task.active_version, "scope", "summary")
        scope, multi_label = Scope(**stored["scope"]), stored["summary"]["multi_label"]
    for queued in (context.pools.find(task), context.audits.find(task.name)):
        if queued:
            scope = scope.with_pool(queued.row_set, task.last_number, datetime.now(UTC))
    return context.record.snapshot(task, scope), multi_label


def agreement_warnings(found: Agreement, target: float) -> list[Notice]:
    if found.agreement is None or found.rows < FEWEST_ROWS_TO_WARN or target <= found.agreement:
        return []
    detail = (
        f"Your labellers agree with each other only {found.agreement:.0%} of the time, on "
        f"{found.rows} rows. Against their labels, {target:.0%} can be reached at best on the "
        "clearest rows."
    )
    remedy = "Settling what each label means will help more than further examples."
    return [Notice(code="target_above_agreement", detail=detail, remedy=remedy)]
