"""A state machine over a task's verbs, against the pure rule and with no service.

It keeps two records. Chance treats both alike: they get the same rows, draws and first answers.
One of them also gets every step that a user might take on the rows that the classifier got wrong.
Which rows are scored, and on what label, must not depend on those steps.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydantic import TypeAdapter

from benchmarks.rule_parts import PARTS, switched_off
from calibrators.evidence import Evidence
from linc.inference.guesses import Guesses
from service.data import audit, looks
from service.data.arrivals import Arrival
from service.data.record import LAST_RANK, Draw, Label, Record, Row, Scope, Snapshot
from service.data.sample import ROWS_TO_TAKE_OVER, pool_sample, sample
from service.data.teaching import standing_labels, teaching
from service.data.texts import normalised_hash
from service.evidence.choice import FreshTest, History, choose_evidence
from service.evidence.outcomes import Outcomes, row_facts
from service.evidence.promising import Precision, promise_of

LABELS = ["a", "b"]
NOW = datetime(2026, 1, 1, tzinfo=UTC)
# 22 rows with no mistake show 90%, so a sample can promise it and a test of 6 rows cannot.
CLAIM, TEST_ROWS = Precision(0.9, None), 6

sizes = st.sampled_from([3, 25, 40])
# The classifier is wrong on the rows whose number is a multiple of this.
mistakes = st.integers(2, 5)
ways_out = st.sampled_from(["label", "skip", "put off", "ask a model"])


@dataclass
class Books:
    """A record, and the scope of each version that was made of it."""

    record: Record = field(default_factory=Record)
    versions: list[Scope] = field(default_factory=list)

    def snapshot(self, version):
        return Snapshot.of(self.record, self.versions[version])


def outcomes(rows, right):
    chosen = np.tile([True, False], (len(rows), 1))
    guesses = Guesses(np.where(chosen, 0.99, 0.01), np.full(len(rows), 0.99), chosen)
    texts = np.array([row.fingerprint for row in rows])
    evidence = Evidence.of(guesses, chosen == right, np.ones(len(rows), dtype=bool), texts)
    facts = row_facts(len(rows), fingerprint=texts, arrived=[row.number for row in rows])
    return Outcomes(LABELS, LABELS, False, evidence, facts)


class Task(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.plain, self.edited = self.both = Books(), Books()
        self.numbers, self.names = count(1), count(1)
        self.active = None
        self.truth = {}  # by id, the label that a person would give
        self.pool, self.undrawn, self.waiting = None, [], []
        self.served = set()  # the rows of batches that somebody has begun
        self.tests, self.looks = [], []
        self.audit, self.audited = None, []  # its row set, and the rows that were served

    def new_rows(self, size):
        rows = []
        for name in (f"r{next(self.names)}" for _ in range(size)):
            self.truth[name] = (LABELS[len(self.truth) % 2],)
            fields = {"text": name}
            rows.append(Row(name, fields, normalised_hash(fields), labels=self.truth[name]))
        return rows

    def send(self, kind, rows, to, *, afresh=False, new_label=False):
        """Append the rows to each of the books in `to`, and make a version in both."""
        reserved = [next(self.numbers) for _ in range(len(rows) + 1)]
        scopes = []
        for books in self.both:
            scope = books.versions[self.active] if books.versions else Scope()
            known = teaching(Snapshot.of(books.record, scope))
            if afresh:
                scope, known = scope.changed(row_sets=(), took_over=()), []
            if any(books is each for each in to):
                suggestible = LABELS if new_label else None
                arrival = Arrival(iter(reserved), "secret", scope.naming, suggestible)
                arrival.add_examples(kind, rows, known, [])
                books.record += arrival.entries
                scope = scope.with_sets(*arrival.entries.row_sets)
            scopes.append(scope)
        self.add_version(scopes, afresh=afresh)

    def add_version(self, scopes, afresh=False):
        for books, scope in zip(self.both, scopes, strict=True):
            ancestors = () if afresh else (*scope.ancestors, self.active)
            books.versions.append(scope.changed(ancestors=ancestors))
        self.active = len(self.plain.versions) - 1

        look = frozenset(each.row.fingerprint for each in self.scored(self.edited))
        counted = looks.earlier_looks(self.looks, look)
        assert look not in counted, "the same rows are no new look"
        assert all(past in counted for past in self.looks if past and past < look)
        if look not in self.looks:
            self.looks.append(look)

    def scopes(self):
        return [books.versions[self.active] for books in self.both]

    def scored(self, books):
        return sample(books.snapshot(self.active)).rows

    def say(self, books, row, action="label", names=(), **details):
        categories = books.versions[self.active].naming.categories_of(names)
        label = Label(next(self.numbers), row.number, row.row_set, action, categories, **details)
        books.record += Record(labels=[label])

    def answer_batch(self, rows, wrong, otherwise):
        for row in rows:
            self.say(self.plain, row, names=self.truth[row.id])
            if otherwise == "label" or row is rows[-1] or row.number % wrong:
                self.say(self.edited, row, names=self.truth[row.id])
            elif otherwise == "skip":
                self.say(self.edited, row, "skip")
            elif otherwise == "ask a model":
                self.say(self.edited, row, names=self.disputed(row).labels, by_model=True)

    def with_answers(self, scope):
        for row_set in filter(None, (self.pool, self.audit)):
            scope = scope.with_pool(row_set, next(self.numbers), NOW)
        return scope

    def wrong_examples(self, wrong):
        examples = teaching(self.edited.snapshot(self.active))
        return [row for row in examples if row.number % wrong == 0 and row.id in self.truth]

    def disputed(self, row):
        return replace(row, labels=tuple({*LABELS} - {*self.truth[row.id]}), by_model=False)

    # What chance decides. Both records get it.

    @initialize(size=sizes, has_pool=st.booleans())
    def begin(self, size, has_pool):
        self.calibrate(size)
        if has_pool:
            self.upload()
            self.draw(size)

    @rule(size=sizes)
    def calibrate(self, size):
        self.send("examples", self.new_rows(size), self.both, afresh=True)

    @rule(size=sizes)
    def add_random_rows(self, size):
        rows, before = self.new_rows(size), self.scored(self.plain)
        is_first = "representative" not in self.plain.snapshot(self.active).row_sets.values()
        self.send("representative", rows, self.both)
        if is_first and size >= min(ROWS_TO_TAKE_OVER, len(before)):
            scored = {each.row.id for each in self.scored(self.plain)}
            assert scored == {row.id for row in rows}, "the newer population is scored alone"

    @precondition(lambda self: self.pool is None)
    @rule()
    def upload(self):
        arrival = Arrival(self.numbers, "secret", self.scopes()[0].naming)
        self.pool = arrival.new_set("pool")
        for rank, row in enumerate(self.new_rows(60)):
            self.undrawn.append(arrival.add_row(replace(row, rank=rank, labels=()), self.pool))
        for books in self.both:
            books.record += arrival.entries

    @precondition(lambda self: self.undrawn and not self.waiting)
    @rule(size=sizes)
    def draw(self, size):
        self.waiting, self.undrawn = self.undrawn[:size], self.undrawn[size:]
        reach = self.waiting[-1].rank if self.undrawn else LAST_RANK
        numbers = tuple(row.number for row in self.waiting)
        for books in self.both:
            books.record += Record(
                draws=[Draw(next(self.numbers), self.pool, numbers, reach, "", NOW)]
            )

    @precondition(lambda self: self.waiting)
    @rule(wrong=mistakes, otherwise=ways_out)
    def answer(self, wrong, otherwise):
        """The mistakes may be passed over. Such rows stay in the sample, with no label."""
        self.answer_batch(self.waiting, wrong, otherwise)
        self.served.update(row.number for row in self.waiting)
        self.waiting = []
        self.fit()
        drawn = pool_sample(self.edited.snapshot(self.active), self.pool)
        assert {each.row.number for each in drawn} == self.served

    @rule(size=sizes, wrong=mistakes, otherwise=ways_out)
    def audit_live_rows(self, size, wrong, otherwise):
        arrival = Arrival(self.numbers, "secret", self.scopes()[0].naming)
        self.audit = self.audit or arrival.new_set("audit")
        rows = [arrival.add_row(replace(x, labels=()), self.audit) for x in self.new_rows(size)]
        draw = Draw(next(self.numbers), self.audit, tuple(x.number for x in rows), -1, "", NOW)
        for books in self.both:
            books.record += arrival.entries + Record(draws=[draw])
        self.answer_batch(rows, wrong, otherwise)
        self.audited += draw.rows
        self.fit()
        scored = {each.row.number for each in self.scored(self.edited)}
        assert scored >= set(self.audited), "live rows are the newest population"

    @precondition(lambda self: self.pool or self.audit)
    @rule()
    def fit(self):
        self.add_version([self.with_answers(scope) for scope in self.scopes()])

    @rule()
    def distill(self):
        self.add_version(self.scopes())

    @rule(data=st.data())
    def promote_or_roll_back(self, data):
        self.active = data.draw(st.integers(0, len(self.plain.versions) - 1))

    @rule()
    def export_and_import(self):
        adapter = TypeAdapter(Books)
        moved = adapter.validate_json(adapter.dump_json(self.edited))
        moved.record.labels.reverse()  # a database keeps no order
        self.edited.record, self.edited.versions = moved.record, moved.versions

    # What a user does about the mistakes. Only one record gets it.

    @rule(wrong=mistakes, kind=st.sampled_from(["corrections", "representative"]))
    def correct(self, wrong, kind):
        scored = {each.row.id for each in self.scored(self.edited) if each.has_label}
        rows = [self.disputed(row) for row in self.wrong_examples(wrong) if row.id in scored]
        self.send(kind, rows, [self.edited])

    @rule(wrong=mistakes)
    def send_only_the_right_rows_again(self, wrong):
        right = [each.row for each in self.scored(self.edited) if each.row.number % wrong]
        rows = [row for row in right if row.labels and not row.erased]
        self.send("representative", rows, [self.edited])

    @rule(wrong=mistakes)
    def move_to_a_new_label_and_merge(self, wrong):
        name = f"new{next(self.names)}"
        rows = [replace(row, labels=(name,)) for row in self.wrong_examples(wrong)]
        self.send("corrections", rows, [self.edited], new_label=True)
        scope = self.edited.versions[self.active]
        naming = scope.naming.renamed({name: LABELS[0]}, [*LABELS, name])
        self.edited.versions[self.active] = scope.changed(naming=naming)

    @rule(size=sizes)
    def add_a_models_labels(self, size):
        rows = [replace(row, by_model=True) for row in self.new_rows(size)]
        self.send("representative", rows, [self.edited])
        for row in rows:
            del self.truth[row.id]

    @precondition(lambda self: self.served or self.audited)
    @rule(wrong=mistakes)
    def undo(self, wrong):
        scope = self.with_answers(self.scopes()[1])
        for label in standing_labels(Snapshot.of(self.edited.record, scope)):
            if label.row_set in {self.pool, self.audit} and label.row % wrong == 0:
                row = self.edited.record.rows[label.row]
                self.say(self.edited, row, "retract", retracts=label.number)
        self.fit()

    @precondition(lambda self: self.served or self.audited)
    @rule(wrong=mistakes)
    def outvote_the_first_label(self, wrong):
        queued = {*self.served, *self.audited}
        rows = [x for x in self.wrong_examples(wrong) if x.number in queued and not x.by_model]
        for row in rows:
            for name in (f"person{next(self.names)}" for _ in range(2)):
                self.say(self.edited, row, names=self.disputed(row).labels, labeller=name)
        self.fit()
        taught = {row.number: row.labels for row in teaching(self.edited.snapshot(self.active))}
        for row in rows:
            assert taught[row.number] == self.disputed(row).labels, "the majority teaches"

    @rule(wrong=mistakes)
    def erase(self, wrong):
        for row in self.wrong_examples(wrong):
            stored = self.edited.record.rows[row.number]
            self.edited.record.rows[row.number] = replace(stored, id="", fields={})

    # Fresh rows.

    def status(self):
        scope, rows = self.scopes()[1], [each.row for each in self.scored(self.edited)]
        history = History(self.active, LABELS, scope, outcomes(rows, right=True), self.tests)
        return promise_of(CLAIM, choose_evidence(history), 0.9)[0].status

    @precondition(lambda self: self.status() == "met")
    @rule()
    def evaluate_on_a_few_mistakes(self):
        rows = [replace(row, fingerprint=next(self.numbers)) for row in self.new_rows(TEST_ROWS)]
        test = FreshTest(next(self.numbers), self.active, False, False, outcomes(rows, right=False))
        self.tests.append(test)
        assert self.status() == "refuted"
        self.distill()
        assert self.status() == "refuted", "it binds the versions that grow from this one"

    @invariant()
    def the_sample_does_not_depend_on_the_mistakes(self):
        plain, edited = ({x.row.fingerprint: x for x in self.scored(each)} for each in self.both)
        assert edited.keys() == plain.keys()
        for text, each in edited.items():
            assert each.row.labels == plain[text].row.labels or not each.has_label

    @precondition(lambda self: self.audit)
    @invariant()
    def the_running_test_has_every_served_row_on_its_first_label(self):
        snapshot = Snapshot.of(self.edited.record, self.with_answers(Scope()))
        tested = audit.tested_rows(snapshot, self.audit)
        assert list(tested) == self.audited
        for number, label in tested.items():
            first = self.truth[self.plain.record.rows[number].id]
            assert label is None or self.scopes()[1].naming.labels_of(label.categories) == first


def run(part=None):
    options = settings(max_examples=80, stateful_step_count=15, phases=[Phase.generate])
    with switched_off(part) if part else nullcontext():
        run_state_machine_as_test(Task, settings=settings(options, report_multiple_bugs=False))


def test_no_step_on_the_mistakes_changes_what_is_scored():
    run()


@pytest.mark.parametrize("part", PARTS)
def test_the_machine_notices_a_part_of_the_rule_that_is_switched_off(part):
    with pytest.raises(AssertionError):
        run(part)
