"""Every speed benchmark, each in a process of its own. A peer that is not installed is skipped, with a line.

python benchmarks/all.py [NAME ...]
"""

import sys
from pathlib import Path
from subprocess import CalledProcessError

from timing import measured

NAMES = [
    "glcm",
    "forest",
    "selection",
    "models",
    "heights",
    "sources",
    "terrain",
    "vectors",
    "ground",
    "lidar",
    "region",
    "commands",
]

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}", flush=True)
        try:
            seconds, gigabytes = measured([sys.executable, Path(__file__).with_name(f"{name}.py")])
            print(f"({seconds:.0f} s and at most {gigabytes:.1f} GB, peers included)", flush=True)
        except CalledProcessError:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
