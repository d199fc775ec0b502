"""`linc label`: one key a row, in the terminal."""

import string
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.columns import Columns
from rich.text import Text

from linc.client import Client, LincError
from linc.schemas.pool import QueueItem
from linc.spellings import plain_spelling
from service.cli.audit import print_audit
from service.cli.options import TextColumn, given
from service.cli.output import CONTROL_CHARACTERS, messages, results, say, warn
from service.cli.pool import fit, print_progress
from service.errors import InvalidInput

# Few, so that each answer soon bears on the rows that follow.
ROWS_AT_ONCE = 5
# As many as it takes for a file's rows to be scored in place of the older examples.
SAMPLE_ROWS = 100
CHARACTERS_SHOWN = 3_000
SKIP, UNDO, NAME, PROGRESS, QUIT = "s", "u", "n", "p", "q"
ENTER, END = {"\r", "\n"}, {QUIT, ""}
KEYS = [key for key in "1234567890" + string.ascii_lowercase if key not in "sunpq"]


def label(
    task: str,
    file: Annotated[
        Path | None,
        typer.Argument(
            help="Add it to the pool, label a random sample of it, and fit.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    text_column: TextColumn = None,
    purpose: Annotated[
        Literal["auto", "fit", "measure"],
        typer.Option(help="Only rows that teach the most, or only random ones."),
    ] = "auto",
    positive_label: Annotated[str | None, typer.Option(help="A rare label to hunt for.")] = None,
    labeller: Annotated[
        str | None, typer.Option(help="Your name, where several people label. Default: the key's.")
    ] = None,
) -> None:
    """Label a task's audit and pool, one key a row. Every answer is saved as it is given."""
    with Client() as client:
        sitting = Sitting(
            client, task, labeller, given(purpose=purpose, positive_label=positive_label)
        )
        if file:
            added = client.add_file_to_pool(task, file, **given(text_column=text_column))
            warn(added.warnings)
            sitting.options = {"purpose": "measure"}
            sitting.goal = max(SAMPLE_ROWS - client.progress(task).measured, 0)
            say(f"Label {sitting.goal} random rows. Press n for one that fits no label yet.")
        try:
            with suppress(KeyboardInterrupt, EOFError, typer.Abort):
                sitting.run()
        finally:
            with suppress(LincError):  # else they come free by themselves
                for item in sitting.waiting:
                    client.undo_answer(task, item.id, keep_answer=True, labeller=labeller)
        if not (file and sitting.is_finished):
            sitting.show_progress()
    if file and sitting.is_finished:
        fit(task)
    else:
        say(f"Next: linc fit {task}, linc shares {task}, or linc label {task} again.")


def _key() -> str:
    """From a pipe too, where a line break after a key means nothing."""
    if sys.stdin.isatty():
        return typer.getchar().lower()
    while (key := sys.stdin.read(1)) in ENTER:
        pass
    return {" ": "\r"}.get(key, key.lower())


def _plain(text: str) -> str:
    return CONTROL_CHARACTERS.sub("\ufffd", text.replace("\r\n", "\n"))


@dataclass
class Sitting:
    client: Client
    task: str
    labeller: str | None
    options: dict[str, Any]
    waiting: deque[QueueItem] = field(default_factory=deque)
    done: list[QueueItem] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # it only grows, so that no key ever moves
    multi_label: bool = False
    warned: set[str] = field(default_factory=set)
    goal: int | None = None  # it ends after this many answers
    is_finished: bool = False

    def run(self) -> None:
        while len(self.done) != self.goal:
            if not (self.waiting or self._fetch()):
                say("No row is left, but for any that others are labelling.")
                break
            if not self._ask(self.waiting[0]):
                return
        self.is_finished = True

    def show_progress(self) -> None:
        task = self.client.task(self.task)
        if task.pool_rows is not None:
            with messages.status("Drawing the learning curve"):
                progress = self.client.progress(self.task, labeller=self.labeller)
            print_progress(progress)
        if task.audit_share is not None:
            print_audit(self.task, self.client.audit(self.task))

    def _fetch(self) -> bool:
        with messages.status("Choosing rows"):
            queue = self.client.queue(
                self.task, ROWS_AT_ONCE, wait=False, labeller=self.labeller, **self.options
            )
        self.waiting += queue.items
        self.labels += [each for each in queue.labels if each not in self.labels]
        self.multi_label = queue.multi_label
        warn(new := {str(notice) for notice in queue.warnings} - self.warned)
        self.warned |= new
        return bool(self.waiting)

    def _ask(self, item: QueueItem) -> bool:
        """Show the row, and act on keys until it is dealt with. False to stop."""
        suggested = item.suggestion.label if item.suggestion else []
        picked = [suggested] if isinstance(suggested, str) else list(suggested)
        self._show(item, picked)
        while (key := _key()) not in END:
            label_of_key = dict(zip(KEYS, self.labels, strict=False))
            name = self._named() if key == NAME else label_of_key.get(key)
            if name and self.multi_label:
                if name in picked:
                    picked.remove(name)
                else:
                    picked.append(name)
                say(f"Ticked: {', '.join(picked) or 'none'}")
            elif name:
                self._send(item, {"label": name})
            elif key in ENTER and (picked or self.multi_label):
                self._send(item, {"label": picked if self.multi_label else picked[0]})
            elif key == SKIP:
                self._send(item, {"skip": True})
            elif key == UNDO and self.done:
                self.client.undo_answer(
                    self.task, self.done[-1].id, hold=True, labeller=self.labeller
                )
                self.waiting.appendleft(self.done.pop())
            elif key == PROGRESS:
                self.show_progress()
                return True
            if not self.waiting or self.waiting[0] is not item:
                return True
        return False

    def _show(self, item: QueueItem, picked: list[str]) -> None:
        kind = "random" if item.purpose == "measure" else "chosen"
        results.rule(Text(f"{len(self.done) + 1} ({kind})"), align="left")
        for name, text in item.fields.items():
            shown = text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"
            results.print(
                _plain(f"{name}: {shown}" if len(item.fields) > 1 else shown), style="bold"
            )
        keys = [*KEYS, *" " * len(self.labels)]
        choices = [
            Text(_plain(f"{key} {name}")) for key, name in zip(keys, self.labels, strict=False)
        ]
        results.print(Columns(choices, padding=(0, 3)))
        if self.multi_label:
            say(_plain(f"Keys tick labels, and Enter saves. Ticked: {', '.join(picked) or 'none'}"))
        elif item.suggestion:
            say(_plain(f"Enter: {picked[0]} ({item.suggestion.confidence:.0%})"))
        results.print("n by name, or new   s skip   u undo   p progress   q quit", style="dim")

    def _named(self) -> str | None:
        """A part of one label's name will do. Any other name is a new label."""
        typed = str(typer.prompt("Label", default="", show_default=False)).strip()
        plain = plain_spelling(typed)
        exact = [each for each in self.labels if plain_spelling(each) == plain]
        matches = exact or [each for each in self.labels if plain in plain_spelling(each)]
        if not typed or exact:
            return exact[0] if exact else None
        options = dict(zip(KEYS, matches, strict=False))
        listing = "".join(f"{key} {name}   " for key, name in options.items())
        say(_plain(f"{listing}n add {typed!r} as a new label"))
        if (key := _key()) == NAME:
            self.labels.append(typed)
            return typed
        return options.get(key)

    def _send(self, item: QueueItem, answer: dict[str, Any]) -> None:
        try:
            self.client.answer(self.task, [{"id": item.id, **answer}], labeller=self.labeller)
        except LincError as error:
            if error.status not in {404, InvalidInput.status}:
                raise
            warn([error.detail])
            if error.code == "unknown_row":  # erased meanwhile
                self.waiting.popleft()
            return
        saved = answer.get("label", "skipped")
        say(_plain(f"→ {saved if isinstance(saved, str) else ', '.join(saved) or 'none'}"))
        self.done.append(self.waiting.popleft())
