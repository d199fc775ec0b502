"""`linc examples` and `linc erase`."""

from pathlib import Path
from typing import Annotated

import typer

from linc.client import Client
from service.cli.files import check_output
from service.cli.manage import chosen_version, confirm
from service.cli.options import VersionOption, Yes
from service.cli.output import AsJson, messages, print_json, print_table, say
from service.cli.summaries import text_of
from service.files.output import Output
from service.files.writing import write_table


def examples(
    task: str,
    version: VersionOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a file that `linc add` can read.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a task's stored rows."""
    if output:
        check_output(output, None)
    with Client() as client:
        chosen = chosen_version(client.task(task), version)
        rows = client.examples(task, chosen.version)
    if output:
        header = list(dict.fromkeys(["id", *chosen.fields, "label"]))
        stored = [row.model_dump() for row in rows]
        if any(row.get("labelled_by") == "model" for row in stored):
            header.append("labelled_by")
        write_table(output, Output.of_rows(header, (map(row.get, header) for row in stored)))
    if as_json:
        print_json({"output": output, "rows": len(rows)} if output else rows)
    elif output:
        say(f"Wrote {len(rows)} rows to {output}")
    else:
        lines = [[row.id, row.label, text_of(row, chosen.fields)] for row in rows]
        print_table(["id", "label", "text"], lines)


def erase(
    task: str,
    ids: Annotated[list[str], typer.Argument(help="As `linc examples` shows them.")],
    version: Annotated[
        int | None, typer.Option(help="Whose row it is, if the id has named several.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Even if the task is left with no version that can serve."),
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase rows' text from a task. If its prompt shows one, the task is fitted again."""
    ids = list(dict.fromkeys(ids))
    with Client() as client:
        client.task(task)
        confirm(f"Erase {', '.join(map(repr, ids))} from every version of {task}?", yes)
        for each in ids:
            client.erase_example(task, each, force=force, version=version)
            # One at a time, so that a refusal further on leaves no doubt about what is gone.
            (messages.print if as_json else say)(f"Erased {each!r}.")
    if as_json:
        print_json({"task": task, "erased": ids})
