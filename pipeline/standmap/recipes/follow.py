"""Following a recipe in a folder of its own."""

import logging
from importlib.resources import files
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import pandas as pd

from standmap.errors import ConfigError, InputError, listing, suggest
from standmap.mapping.publish import publishing
from standmap.recipes import RECIPES
from standmap.tables import write_csv

log = logging.getLogger(__name__)

RESULTS = "results.csv"
README = """# The experiment of {paper}, on simulated data

Everything here is **simulated** by standmap, in the shape of the paper's data. It shows no real place, and no figure
in `out` is the paper's or can confirm it.

`standmap recipe {name} . --seed {seed}` runs it again, keeping any changes that you make to these files.
`out/results.csv` is the table of results.
"""


def follow(
    name: str, folder: str | PathLike[str], *, seed: int = 0, workers: int | None = None
) -> pd.DataFrame:
    """Simulate a recipe's data in `folder`, run its experiment, and return what `out/results.csv` holds."""
    folder = prepare(name, folder, seed=seed, workers=workers)
    recipe = RECIPES[name]
    table = resolve_name(recipe.experiment)(folder, seed=seed, workers=workers)
    table = table.assign(note=f"Simulated data. These are not {recipe.paper}'s results.")
    with publishing(folder / "out", job="recipe", names=[RESULTS], inputs=[]) as draft:
        write_csv(table, draft.folder / RESULTS)
    return table


def prepare(name: str, folder: str | PathLike[str], *, seed: int = 0, workers: int | None = None) -> Path:
    """Write a recipe's data and config. Where they were written before, only missing files are restored."""
    if name not in RECIPES:
        raise ConfigError(f"There is no recipe {name!r}. {suggest(name, RECIPES)}")
    folder, recipe = Path(folder), RECIPES[name]
    readme, note = folder / "README.md", README.format(paper=recipe.paper, name=name, seed=seed).encode()
    config = files(__package__) / "configs" / f"{name}.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        present = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
        if present and not (readme.is_file() and readme.read_bytes() == note):
            raise InputError(
                f"{folder} holds {listing(present)}, which this recipe and seed did not write. "
                "Choose a new or empty folder."
            )
        log.info("Simulating data like that of %s in %s", recipe.paper, folder)
        with TemporaryDirectory(prefix=".simulating-", dir=folder) as temporary:
            draft = Path(temporary)
            resolve_name(recipe.simulate)(draft, seed=seed, n_jobs=workers or -1)
            if config.is_file():
                (draft / "standmap.yaml").write_bytes(config.read_bytes() + f"\nseed: {seed}\n".encode())
            readme.write_bytes(note)
            for path in sorted(draft.rglob("*")):
                place = folder / path.relative_to(draft)
                if path.is_file() and not place.exists():
                    place.parent.mkdir(parents=True, exist_ok=True)
                    path.rename(place)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the recipe ({error}). Choose another folder.") from error
    return folder
