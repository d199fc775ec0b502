"""`linc agreement`."""

from linc.client import Client
from service.cli.output import AsJson, print_json, print_table, say, shortened

DISPUTES_SHOWN = 20
NO_NAME = "(no name)"


def agreement(task: str, as_json: AsJson = False) -> None:
    """Show how far a task's labellers agree, and the rows that they dispute."""
    with Client() as client:
        found = client.agreement(task)
    if as_json:
        print_json(found)
        return
    if found.interval is None:
        say(f"No row has two people's labels yet. Next: linc pool {task} --second-opinions 0.2")
        return
    alpha = "" if found.alpha is None else f" Krippendorff's alpha is {found.alpha:.2f}."
    say(
        f"On {found.rows} rows, two people agree {found.agreement:.0%} of the time (between "
        f"{found.interval[0]:.0%} and {found.interval[1]:.0%}).{alpha}"
    )
    print_table(
        ["labeller", "rows", "agrees"],
        ([name or NO_NAME, x.rows, f"{x.agreement:.0%}"] for name, x in found.by_labeller.items()),
    )
    if found.disputes:
        say(f"{len(found.disputes)} rows wait for another person's label:")
        rows = (
            [
                dispute.id,
                [f"{name or NO_NAME}: {label}" for name, label in dispute.labels.items()],
                shortened(" ".join(dispute.fields.values())),
            ]
            for dispute in found.disputes[:DISPUTES_SHOWN]
        )
        print_table(["id", "labels", "text"], rows)
