"""`python -m tests.docs.reference` writes the table of docs/commands.md from the code."""

from typer.main import get_command

from service.cli.main import app
from tests.docs.pages import DOCS

PAGE = DOCS / "commands.md"
MARK = "<!-- The rest is written by `python -m tests.docs.reference`. -->\n"


def commands(group=None, name="linc"):
    for word, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def options_of(command):
    return [each for each in command.params if each.param_type_name == "option"]


def _argument(parameter):
    name = parameter.name.upper() + "..." * (parameter.nargs == -1)
    return name if parameter.required else f"[{name}]"


def _flag(option):
    """A switch that is on by default is listed by the flag that turns it off."""
    return option.secondary_opts[0] if option.default is True else option.opts[0]


def written_page():
    lines = ["| Command | What it does | Options |", "| --- | --- | --- |"]
    for name, command in commands():
        options = options_of(command)
        usage = " ".join([name, *(_argument(p) for p in command.params if p not in options)])
        flags = ", ".join(f"`{_flag(option)}`" for option in options)
        lines.append(f"| `{usage}` | {' '.join(command.help.split())} | {flags} |")
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return "\n".join([introduction + MARK, *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(written_page(), encoding="utf-8")
