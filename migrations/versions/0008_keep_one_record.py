"""Keep one record of rows and labels

A version listed its label events, and a pool kept its own rows and answers. Both now go into one
record. Each version gets row sets that hold what it changed from its parent, and the pool's answers
are appended after them.
"""

import base64
import hashlib
import json
import secrets
import zlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

CURRENT, SAMPLED, SCORED, CHOSE_ORDER, LANDMARK, UNLABELLED = 1, 2, 4, 8, 16, 32
LAST_RANK = 2**60
MOST_ARRAY_BYTES = 256 * 1024 * 1024
EVIDENCE = "truth chosen log_probabilities log_confidence familiar texts weights carried"

Json, Time, Hash = sa.JSON(none_as_null=True), sa.DateTime(timezone=True), sa.String(32)
Int, Large, Flag = sa.Integer, sa.BigInteger, sa.Boolean


def _create(name: str, keys: list[str], optional: dict[str, Any], **columns: Any) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        *(sa.Column(key, Int, primary_key=True) for key in keys),
        *(sa.Column(column, kind, nullable=False) for column, kind in columns.items()),
        *(sa.Column(column, kind) for column, kind in optional.items()),
    )


def _create_tables() -> list[sa.Table]:
    text = {"id": sa.Text, "normalised_hash": Hash, "fields": Json, "cells": Json, "words": sa.Text}
    said = {"action": sa.String(16), "categories": Json, "by_model": Flag, "blind": Flag}
    by = {"row_set": Int, "labeller": sa.Text, "created_at": Time}
    seen = {"version": Int, "created_at": Time, "task_wide": Flag, "drifted": Flag}
    counts = dict.fromkeys(("row_set", "settings_number", "size", "changes"), Int)
    plain = dict.fromkeys(("fields", "columns", "settings", "hunts"), Json)
    return [
        _create("row_sets", ["number"], {}, kind=sa.String(16)),
        _create(
            "new_rows",
            ["number"],
            text | {"origin": Int, "fingerprint": Large},
            row_set=Int,
            rank=Large,
        ),
        _create("labels", ["row", "number"], {"key_id": Hash, "retracts": Int}, **said, **by),
        _create("draws", ["number"], {}, rows=Json, reach=Large, **by),
        _create("holds", ["row"], {}, labeller=sa.Text, since=Time),
        _create("looks", ["number"], {"sample": sa.LargeBinary, "outcomes": sa.Text}, **seen),
        _create("activations", ["number"], {}, version=Int),
        _create("new_pools", [], {"demonstrations": Int}, **counts, **plain),
    ]


def upgrade() -> None:
    op.add_column("tasks", sa.Column("last_number", Int, nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("secret", Hash, nullable=False, server_default=""))
    for name, kind in (("scope", Json), ("row_use", Json), ("unscored", sa.Text())):
        op.add_column("versions", sa.Column(name, kind))

    connection, schema = op.get_bind(), sa.MetaData()
    replaced = ["rows", "label_events", "evaluations", "pools", "pool_rows", "pool_marks"]
    schema.reflect(connection, only=["tasks", "versions", "pool_learners", *replaced])
    tables = dict(schema.tables) | {table.name: table for table in _create_tables()}
    for task in connection.execute(tables["tasks"].select()).all():
        _Task(connection, tables, task).move()

    connection.execute(tables["pool_learners"].delete())  # it is worked out again
    for name in replaced:
        op.drop_table(name)
    op.rename_table("new_rows", "rows")
    op.rename_table("new_pools", "pools")
    op.create_index("rows_by_id", "rows", ["task", "row_set", "id"], unique=True)
    op.create_index("rows_by_rank", "rows", ["task", "row_set", "rank"])
    op.create_index("labels_by_set", "labels", ["task", "row_set"])
    op.drop_column("versions", "members")
    op.drop_column("versions", "sample")
    op.alter_column("versions", "evidence", new_column_name="estimate")
    op.alter_column("readings", "hash", new_column_name="exact_hash")
    op.alter_column("student_rows", "digest", new_column_name="normalised_hash")
    op.alter_column("pool_learners", "memory", new_column_name="saved_prompt")


@dataclass(frozen=True)
class _Example:
    """What the record says so far of one example, in one line of versions."""

    labels: tuple[tuple[int, int], ...] = ()  # the row and number of each that stands
    taught: tuple[int, list[str]] | None = None  # the row, and its names
    sampled: tuple[int, list[str]] | None = None


@dataclass
class _Lineage:
    examples: dict[int, _Example] = field(default_factory=dict)  # by origin
    row_sets: list[int] = field(default_factory=list)
    ancestors: list[int] = field(default_factory=list)


class _Task:
    def __init__(self, connection: sa.Connection, tables: dict[str, sa.Table], task: Any) -> None:
        self.connection, self.tables, self.task = connection, tables, task
        self.secret = secrets.token_hex(16)
        self.pending: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.pool = next(iter(self._read("pools")), None)
        self.last_number = self.pool.last_number if self.pool else 0  # its rows keep their numbers
        self.events = {event.number: event for event in self._read("label_events")}
        self.texts = {text.hash: text for text in self._read("rows")}
        self.tests = self._read("evaluations", "number", "sample", "created_at", "fell")
        self.versions = self._read("versions", "number", "parent", "sample")
        self.row_numbers: dict[tuple[int, str | None], int] = {}  # by origin and hash
        self.first_rows: dict[int, int] = {}  # by origin
        self.unwritten: dict[int, Any] = {}  # the event of each row that no set has yet
        self.test_numbers: dict[int, int] = {}
        self.lineages: dict[int, _Lineage] = {}
        self.in_active: dict[tuple[str, str], tuple[int, _Example]] = {}  # by id and text

    def _read(self, name: str, *columns: str, **where: Any) -> list[Any]:
        table = self.tables[name]
        query = sa.select(*(table.c[columns] if columns else table.c))
        query = query.filter_by(task=self.task.name, **where).order_by(*table.primary_key)
        return list(self.connection.execute(query))

    def _next(self) -> int:
        self.last_number += 1
        return self.last_number

    def _add(self, table: str, **values: Any) -> int:
        number = values.setdefault("number", None) or self._next()
        self.pending[table].append(values | {"number": number})
        return int(number)

    def _flush(self) -> None:
        for name, records in self.pending.items():
            self.connection.execute(self.tables[name].insert().values(task=self.task.name), records)
        self.pending.clear()

    def _fingerprint(self, digest: str) -> int:
        keyed = hashlib.blake2b(digest[:15].encode(), key=self.secret.encode(), digest_size=7)
        return int.from_bytes(keyed.digest())

    def _fingerprint_of(self, event: Any) -> int:
        return self._fingerprint(self.texts[event.hash].digest) if event.hash else 0

    def move(self) -> None:
        self._number_by_arrival()
        for version in self.versions:
            self._move_version(self._read("versions", number=version.number)[0])
            self._flush()
        for test in self.tests:
            self._move_test(self._read("evaluations", number=test.number)[0])
            self._flush()
        for version in self._served():
            self._add("activations", version=version)
        if self.pool:
            self._move_pool(self.pool)
        self._flush()
        this = self.tables["tasks"].update().filter_by(name=self.task.name)
        self.connection.execute(this.values(last_number=self.last_number, secret=self.secret))

    def _number_by_arrival(self) -> None:
        """Rows and tests are numbered by their times, which tell what came after a drift."""
        timeline = [(each.created_at, True, each.number) for each in self.tests]
        timeline += [(each.created_at, False, each.number) for each in self.events.values()]
        for _, is_test, number in sorted(timeline):
            if is_test:
                self.test_numbers[number] = self._next()
                continue
            event = self.events[number]
            if (event.origin, event.hash) not in self.row_numbers:
                row = self.row_numbers[event.origin, event.hash] = self._next()
                self.first_rows.setdefault(event.origin, row)
                self.unwritten[row] = event

    def _add_row(self, row_set: int, name: str | None, text: Any, **values: Any) -> int:
        own = {"id": name, "normalised_hash": None, "fields": None, "fingerprint": 0}
        if text:
            own |= {"normalised_hash": text[0], "fields": text[1], "fingerprint": None}
        return self._add(
            "new_rows", **{"row_set": row_set, "rank": 0, "origin": None} | own | values
        )

    def _add_label(self, row: int, row_set: int, action: str, at: datetime, **values: Any) -> int:
        blank = {"categories": [], "labeller": "", "by_model": False, "blind": False}
        label = {"row": row, "row_set": row_set, "action": action, "created_at": at}
        return self._add("labels", **blank | label | {"retracts": None} | values)

    def _move_version(self, version: Any) -> None:
        parent = self.lineages.get(version.parent) or _Lineage()
        ancestors = [*parent.ancestors, version.parent] if version.parent else []
        lineage = _Lineage(dict(parent.examples), list(parent.row_sets), ancestors)
        self.lineages[version.number] = lineage
        members = version.members
        roles = dict(zip(members["events"], members["roles"], strict=True))

        def having(role: int) -> list[Any]:
            return [self.events[number] for number, played in roles.items() if played & role]

        sets = _Sets(self, lineage.row_sets)
        self._record_changes(version, lineage, sets, having(SAMPLED), having(CURRENT))
        unlabelled = _Sets(self, [])
        for event in having(UNLABELLED):
            if text := self.texts.get(event.hash):
                self._add_row(
                    unlabelled.of("unlabelled", event.id), event.id, (text.digest, text.fields)
                )

        def row_of(event: Any) -> int:
            return self.row_numbers[event.origin, event.hash]

        sampled = {origin: x.sampled[0] for origin, x in lineage.examples.items() if x.sampled}
        scored = [sampled[event.origin] for event in having(SCORED)]
        is_sampled = {event.origin for event in having(SAMPLED)}
        erased = {event.origin for event in self.events.values() if not event.hash}
        left_out = {
            row for origin, row in sampled.items() if origin in is_sampled or origin in erased
        }
        row_use = {
            "shown": [row_of(self.events[number]) for number in members["shown"]],
            "chose_order": sorted(set(map(self._fingerprint_of, having(CHOSE_ORDER)))),
            "left_out": sorted(left_out - set(scored)),
            "landmarks": list(map(row_of, having(LANDMARK))),
        }
        estimate = None
        if version.evidence:
            # So that the tests of its own sample bear on it, as they did, and no earlier ones.
            own = [self.test_numbers[x.number] for x in self.tests if x.sample == version.sample]
            estimate = _outcomes(
                json.loads(version.evidence),
                number=scored,
                fingerprint=list(map(self._fingerprint_of, having(SCORED))),
                arrived=[min(own, default=self.last_number)] * len(scored),
                edited=[not roles[event.number] & CURRENT for event in having(SCORED)],
            )
        look = np.unique(np.array(list(map(self._fingerprint_of, having(SAMPLED))), dtype="<i8"))
        seen = {"version": version.number, "created_at": version.created_at, "outcomes": None}
        self._add("looks", sample=look.tobytes(), task_wide=False, drifted=False, **seen)

        document = json.loads(version.document or "{}")
        if document.get("novelty"):
            document["novelty"].setdefault("by_label", False)
        changes = {
            "summary": self._summary(version, document, having(CURRENT)),
            "document": json.dumps(document) if document else None,
            "scope": self._scope(version, lineage, unlabelled.numbers),
            "row_use": row_use,
            "evidence": estimate,
        }
        this = (
            self.tables["versions"].update().filter_by(task=self.task.name, number=version.number)
        )
        self.connection.execute(this.values(changes))
        if version.number == self.task.active_version:
            for event in having(CURRENT):
                if text := self.texts.get(event.hash):
                    found = self.first_rows[event.origin], lineage.examples[event.origin]
                    self.in_active[event.id, text.digest] = found

    def _record_changes(
        self, version: Any, lineage: _Lineage, sets: "_Sets", sampled: list[Any], current: list[Any]
    ) -> None:
        """Append whatever makes the parent's examples and sample those of this version."""
        examples = lineage.examples

        def label(event: Any, kind: str, row: int | None = None, blind: bool = False) -> int:
            row = row or self.row_numbers[event.origin, event.hash]
            if first := self.unwritten.pop(row, None):
                text, origin = self.texts.get(first.hash), self.first_rows[first.origin]
                own = {"number": row, "origin": None if origin == row else origin}
                self._add_row(
                    sets.of(kind, first.id), first.id, text and (text.digest, text.fields), **own
                )
            said = {"categories": event.labels, "blind": blind}
            number = self._add_label(row, sets.of(kind), "label", event.created_at, **said)
            known = examples.get(event.origin, _Example())
            labels = (*known.labels, (row, number))
            examples[event.origin] = replace(known, labels=labels, taught=(row, event.labels))
            return row

        for event in sampled:
            was = examples.get(event.origin, _Example()).sampled
            if was is None:
                # The pool's rows were one sample with the examples. They are in the pool's too.
                is_added = version.parent in self.lineages and not self._is_of_pool(event)
                row = label(event, "representative" if is_added else "examples")
            elif was[1] != event.labels:  # a rename, or a move to a new label
                row = label(event, "corrections", was[0], blind=True)
            else:
                continue
            examples[event.origin] = replace(examples[event.origin], sampled=(row, event.labels))
        for event in current:
            taught = examples.get(event.origin, _Example()).taught
            if taught != (self.row_numbers[event.origin, event.hash], event.labels):
                label(event, "corrections")
        for origin in examples.keys() - {event.origin for event in current}:
            for row, number in examples[origin].labels:
                at = version.created_at
                self._add_label(row, sets.of("corrections"), "retract", at, retracts=number)
            examples[origin] = replace(examples[origin], labels=(), taught=None)

    def _is_of_pool(self, event: Any) -> bool:
        if not (self.pool and event.id):
            return False
        found = self._read("pool_rows", "digest", id=event.id.removesuffix("-pool"))
        return any(row.digest == self.texts[event.hash].digest for row in found)

    def _scope(self, version: Any, lineage: _Lineage, unlabelled: list[int]) -> dict[str, Any]:
        """A sample that began after a drift is scored alone, however small it is."""
        drifts = [
            self.test_numbers[test.number]
            for test in self.tests
            if test.fell and test.sample < version.sample and test.created_at < version.created_at
        ]
        return {
            "row_sets": sorted(lineage.row_sets + unlabelled),
            "ancestors": lineage.ancestors,
            "drifted_at": max(drifts, default=0),
            "took_over": lineage.row_sets if drifts else [],
        }

    def _summary(self, version: Any, document: Any, current: list[Any]) -> dict[str, Any]:
        if document:
            labels = document["details"]["labels"]
        elif version.evidence:
            labels = json.loads(version.evidence)["labels"]
        else:
            labels = sorted({label for event in current for label in event.labels})
        return {"multi_label": False, "student_share": None, **version.summary, "labels": labels}

    def _move_test(self, test: Any) -> None:
        old = json.loads(test.evidence)
        fingerprints = np.zeros(old["texts"]["shape"], dtype="<i8")
        if old.get("knows_texts", True):  # by the first 15 digits of their hashes
            texts = _decode(old["texts"]).tolist()
            fingerprints[:] = [self._fingerprint(f"{text:015x}") for text in texts]
            old["texts"] = _encode(fingerprints)
            ways = {name: json.loads(way) for name, way in old["ways"].items()}
            old["ways"] = {n: json.dumps(way | {"texts": old["texts"]}) for n, way in ways.items()}
        serving = [each.sample for each in self.versions if each.number == self.task.active_version]
        self._add(
            "looks",
            number=self.test_numbers[test.number],
            version=test.version,
            created_at=test.created_at,
            sample=None,
            outcomes=_outcomes(old, fingerprint=fingerprints),
            task_wide=test.sample in serving,
            drifted=test.fell,
        )

    def _served(self) -> list[int]:
        """Each parent was once active. Of the versions before the first, nothing is known."""
        active = self.task.active_version
        if active is None:
            return []
        line = [*self.lineages[active].ancestors, active]
        return [each.number for each in self.versions if each.number < line[0]] + line

    def _move_pool(self, pool: Any) -> None:
        row_set = self._add("row_sets", kind="pool")
        old, new = self.tables["pool_rows"], self.tables["new_rows"]
        copied = ["task", "number", "id", "rank", "fields", "cells", "words"]
        rows = sa.select(*old.c[tuple(copied)], old.c.digest, sa.literal(row_set))
        columns = [*copied, "normalised_hash", "row_set"]
        self.connection.execute(new.insert().from_select(columns, rows.filter_by(task=pool.task)))

        marks = self.tables["pool_marks"]
        same_row = (marks.c.task == old.c.task) & (marks.c.number == old.c.number)
        query = sa.select(marks, *old.c["id", "digest", "rank"]).join_from(marks, old, same_row)
        marked = self.connection.execute(
            query.where(old.c.task == pool.task).order_by(old.c.rank)
        ).all()
        unmarked = sa.select(sa.func.min(old.c.rank)).select_from(old.outerjoin(marks, same_row))
        unmarked = unmarked.where(old.c.task == pool.task, marks.c.number.is_(None))
        reach = _reach(marked, self.connection.scalar(unmarked))

        def draw(numbers: list[int]) -> None:
            long_ago = datetime.fromtimestamp(0, UTC)
            if numbers:
                own = {"row_set": row_set, "labeller": "", "created_at": long_ago}
                self._add("draws", rows=numbers, reach=reach, **own)

        draw([mark.number for mark in marked if mark.drawn])
        for mark in sorted(marked, key=lambda mark: mark.change or 0):
            self._move_mark(mark, row_set)
        draw([mark.number for mark in marked if not mark.drawn and mark.rank <= reach])

        settings = dict(pool.settings)
        if settings.get("labels"):
            settings["labels"] = [
                x if isinstance(x, dict) else {"name": x} for x in settings["labels"]
            ]
        given = [mark.labels for mark in marked if mark.labels is not None]
        given += [each["example"]["label"] for each in pool.demonstrations or ()]
        if settings.get("multi_label") is None and any(len(labels) != 1 for labels in given):
            settings["multi_label"] = True
        demonstrations = self._move_demonstrations(pool)
        self.pending["new_pools"].append(
            {name: getattr(pool, name) for name in ("fields", "columns", "size", "changes")}
            | {"row_set": row_set, "settings": settings, "demonstrations": demonstrations}
            | {"settings_number": self._next() if settings or demonstrations else 0}
            | {"hunts": {"": pool.hunted} if pool.hunted else {}}
        )

    def _move_mark(self, mark: Any, row_set: int) -> None:
        at = mark.answered_at or datetime.now(UTC)

        def say(action: str, **values: Any) -> int:
            return self._add_label(mark.number, row_set, action, at, **values)

        # The active version has a copy of the row, if it was fitted on this answer.
        copy = self.in_active.get((mark.id, mark.digest))
        if not copy and (copy := self.in_active.get((f"{mark.id}-pool", mark.digest))):
            this = self.tables["new_rows"].update().filter_by(task=mark.task, number=mark.number)
            self.connection.execute(this.values(origin=copy[0]))
        first = copy and mark.change and (copy[1].sampled or copy[1].taught)
        if first and first[1] != mark.labels:
            say("retract", retracts=say("label", categories=first[1]))

        if mark.labels is not None:
            say("label", categories=mark.labels)
        elif mark.skipped:
            say("skip")
        elif mark.served_at:
            self.pending["holds"].append(
                {"row": mark.number, "labeller": "", "since": mark.served_at}
            )
        elif not mark.change:
            say("give_back")

    def _move_demonstrations(self, pool: Any) -> int | None:
        if pool.demonstrations is None:
            return None
        row_set = self._add("row_sets", kind="demonstrations")
        taken: set[str] = set()
        for each in pool.demonstrations:
            example = each["example"]
            name = example["id"] if example["id"] not in taken else f"{example['id']}-{len(taken)}"
            taken.add(name)
            row = self._add_row(
                row_set, name, (each["digest"], {x: example[x] for x in pool.fields})
            )
            self._add_label(row, row_set, "label", datetime.now(UTC), categories=example["label"])
        return row_set


class _Sets:
    """One version's new row sets: one of each kind, and a further one where an id comes again."""

    def __init__(self, task: _Task, numbers: list[int]) -> None:
        self.task, self.numbers = task, numbers
        self.open: dict[str, tuple[int, set[str]]] = {}

    def of(self, kind: str, new_id: str | None = None) -> int:
        if kind not in self.open or new_id in self.open[kind][1]:
            self.numbers.append(self.task._add("row_sets", kind=kind))
            self.open[kind] = self.numbers[-1], set()
        if new_id:
            self.open[kind][1].add(new_id)
        return self.open[kind][0]


def _reach(marks: Any, first_unmarked: int | None) -> int:
    """The rank of the last drawn row before the first that was neither drawn nor answered."""
    reach = -1
    for mark in marks:
        is_answered = mark.skipped or mark.labels is not None
        if (first_unmarked is not None and mark.rank > first_unmarked) or not (
            mark.drawn or is_answered
        ):
            return reach
        if mark.drawn:
            reach = mark.rank
    return LAST_RANK if first_unmarked is None and marks else reach


def _decode(stored: dict[str, Any]) -> Any:
    data = zlib.decompressobj().decompress(base64.b64decode(stored["zlib"]), MOST_ARRAY_BYTES)
    return np.frombuffer(data, stored["dtype"])


def _encode(array: Any) -> dict[str, Any]:
    packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "zlib": packed}


def _outcomes(old: dict[str, Any], **facts: Any) -> str:
    def evidence(stored: dict[str, Any]) -> dict[str, Any]:
        return {name: stored[name] for name in EVIDENCE.split()}

    return json.dumps(
        {
            "labels": old["labels"],
            "categories": old["labels"],
            "multi_label": old["multi_label"],
            "evidence": evidence(old),
            "facts": {name: _encode(np.array(values)) for name, values in facts.items()},
            "alone": {name: evidence(json.loads(way)) for name, way in old.get("ways", {}).items()},
            "drifted_alone": old.get("fallen_ways", []),
            "raw": old["raw"],
            "looks": old.get("looks", []),
        }
    )
