"""Kill runs at random moments, and check that the output stays whole and the next run reaches the same map.

python benchmarks/kills.py [KILLS]
"""

import hashlib
import json
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from standmap.simulation import write_landscape


def state(output: Path) -> dict[str, str]:
    files = [*output.glob("*.tif"), output / "totals.csv", output / "model/arrays.npz"]
    seed = json.loads((output / "summary.json").read_bytes())["config"]["seed"]
    return {"seed": seed} | {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def main(kills: int = 20) -> None:
    chance = random.Random(0)
    with TemporaryDirectory() as temporary:
        path = write_landscape(temporary, size_km=15, plots=120)
        config = yaml.safe_load(path.read_text()) | {
            "selection": "none",
            "model": {"method": "forest", "trees": 100},
        }
        config["targets"] = {"carbon": {"column": "carbon", "unit": "Mg C/ha"}}

        def start(output: Path, seed: int) -> subprocess.Popen:
            path.write_text(yaml.safe_dump(config | {"seed": seed}))
            words = [sys.executable, "-m", "standmap", "run", path, "--output", output, "--tile", "16"]
            return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        old, new, output = (path.parent / name for name in ("old", "new", "out"))
        assert start(old, 0).wait() == 0
        began = time.perf_counter()
        assert start(new, 1).wait() == 0
        seconds = time.perf_counter() - began
        for _ in range(kills):
            shutil.rmtree(output, ignore_errors=True)
            shutil.copytree(old, output, ignore=shutil.ignore_patterns("cache"))
            process, moment = start(output, 1), chance.uniform(0.2, 1) * seconds
            how = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            time.sleep(moment)
            process.send_signal(how)
            code, left = process.wait(), state(output)
            assert left in (state(old), state(new))
            assert start(output, 1).wait() == 0
            assert state(output) == state(new)
            print(
                f"{how.name} at {moment:.1f} of {seconds:.1f} s: exit {code}, left seed {left['seed']}, resumed",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
