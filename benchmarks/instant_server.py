"""Runs the stand-in for vLLM by itself: `python -m benchmarks.instant_server PORT`."""

import typer

from testbed.instant_server import main

if __name__ == "__main__":
    typer.run(main)
