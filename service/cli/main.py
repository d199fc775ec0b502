"""The list of commands, and what becomes of their errors."""

import io
import sys

import typer

from linc.client import LincError
from service.cli import (
    agreement,
    audit,
    categories,
    distill,
    doctor,
    examples,
    jobs,
    keys,
    label,
    learn,
    manage,
    pool,
    predict,
    serve,
)
from service.cli.output import messages
from service.errors import ServiceError

app = typer.Typer(
    help="Calibrated text classifiers. Commands talk to LINC_URL, with LINC_API_KEY.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    learn.calibrate,
    predict.predict,
    pool.pool,
    categories.discover,
    label.label,
    agreement.agreement,
    pool.fit,
    categories.shares,
    audit.audit,
    distill.distill,
    learn.evaluate,
    learn.add,
    learn.correct,
    learn.labels,
    examples.examples,
    examples.erase,
    manage.tasks,
    manage.compare,
    manage.target,
    manage.rollback,
    manage.delete,
    manage.export,
    manage.import_,
    manage.report,
    jobs.job,
    jobs.cancel,
    doctor.doctor,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(keys.app, name="keys")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may not have a text's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (LincError, ServiceError, OSError) as error:
        messages.print(f"Error: {error}", soft_wrap=True)
        sys.exit(1)
