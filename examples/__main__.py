"""`python -m linc_examples` copies the installed example files to ./examples."""

import shutil
import sys
from pathlib import Path

if (target := Path("examples")).exists():
    sys.exit("There is a folder named examples here already, so nothing was copied.")
shutil.copytree(Path(__file__).parent, target, ignore=shutil.ignore_patterns("__*"))
print(f"Copied the example files to {target.resolve()}")
