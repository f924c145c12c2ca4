"""Each command as a user meets it: from the shell, with start-up and peak memory, and from Python.

python benchmarks/commands.py
"""

import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import standmap
from standmap.simulation import write_landscape
from standmap.workflows.check import check
from standmap.workflows.compare import compare
from standmap.workflows.stack import export_stack
from timing import command

# Neither is the sample that the code was tuned on.
SIZES = {"5 km, 150 plots": (5, 150), "40 km, 700 plots": (40, 700)}


def one_landscape(label: str, config: Path) -> None:
    out, again, other = (config.with_name(name) for name in ("out", "again", "other"))
    jobs = {
        "check": (["check", config], lambda: check(config)),
        "stack": (["stack", config, "--output", other], lambda: export_stack(config, output=other)),
        "run": (["run", config], lambda: standmap.run(config)),
        "run, unchanged": (["run", config], lambda: standmap.run(config)),
        "predict": (
            ["predict", config, "--model", out, "--output", again],
            lambda: standmap.predict(config, model=out, output=again),
        ),
        "change": (["change", out, again], lambda: standmap.change(out, again)),
    }
    if label == next(iter(SIZES)):
        jobs["compare"] = (["compare", config, "--output", other], lambda: compare(config, output=other))
    shell = {name: command(*words) for name, (words, _) in jobs.items()}
    for folder in (out, again, other):
        shutil.rmtree(folder)
    for name, (_, call) in jobs.items():
        start = time.perf_counter()
        call()
        seconds, gigabytes = shell[name]
        print(
            f"| `{name}` | {label} | {seconds:.1f} s | {gigabytes:.2f} GB | {time.perf_counter() - start:.1f} s |",
            flush=True,
        )


def main() -> None:
    print(f"--help: {min(command('--help')[0] for _ in range(5)):.2f} s")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
        first = command("demo", folder / "first", environment=fresh)[0]
        compiled = {path: path.stat().st_mtime_ns for path in (folder / "kernels").rglob("*.nb?")}
        second = command("demo", folder / "second", environment=fresh)[0]
        assert compiled == {path: path.stat().st_mtime_ns for path in (folder / "kernels").rglob("*.nb?")}
        print(f"demo: {first:.0f} s the first time, then {second:.0f} s with nothing compiled")
        for seed, (label, (size_km, plots)) in enumerate(SIZES.items(), 7):
            one_landscape(label, write_landscape(folder / str(seed), size_km=size_km, plots=plots, seed=seed))


if __name__ == "__main__":
    main()
