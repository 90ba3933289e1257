"""Print requirements from pyproject.toml: the `lint` tools, or each library at its `lowest`."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
if sys.argv[1] == "lint":
    print(*extras["lint"], sep="\n")
else:
    features = (extras[name] for name in extras if name not in ("all", "test", "lint"))
    needed = {*project["dependencies"], *(line for lines in features for line in lines)}
    # torch stays at the test extra's version, since another is a download of several gigabytes.
    lowest = (line.replace(">=", "==", 1) for line in needed if not line.startswith("torch"))
    print(*sorted(lowest), sep="\n")
