"""A landscape as a folder that is ready to run: rasters, plots, a config and a note of what they are."""

import logging
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from standmap.errors import ConfigError, InputError, listing
from standmap.simulation.landscape import Landscape
from standmap.simulation.rasters import write_rasters
from standmap.simulation.survey import survey
from standmap.simulation.trees import tree_list

logger = logging.getLogger(__name__)

_MAX_DATES = 12


def write_sample(folder: str | Path) -> Path:
    """Write the small sample that the demo maps, and return the path of its config."""
    return write_landscape(folder)


def write_landscape(
    folder: str | Path,
    *,
    size_km: float = 12,
    plots: int = 400,
    seed: int = 0,
    dates: int = 2,
    truth: bool = False,
    felled: tuple[float, float, float, float] | None = None,
    n_jobs: int | None = -1,
) -> Path:
    """Write `Landscape(seed, size_km)` as a survey would know it, and return the path of its config.

    Use it for inputs of any size. `dates` is the number of images, each with its own clouds, and `truth`
    adds the true maps. `felled` is the west, south, east and north of a clear-cut. No file is ever replaced:
    the same call again only restores those that are missing, and other files of the same names are an error.

    >>> with TemporaryDirectory() as folder:
    ...     write_landscape(folder, size_km=2, plots=20).name
    'standmap.yaml'
    """
    if not 1 <= dates <= _MAX_DATES:
        raise ConfigError(f"dates must be from 1 to {_MAX_DATES}, not {dates}.")
    folder, landscape = Path(folder), Landscape(seed, size_km, felled)
    table = survey(landscape, plots=plots)
    note = _template("README.txt").format(size_km=size_km, plots=plots, seed=seed, dates=dates)
    note += f"\nThe trees within {felled} are felled.\n" if felled else ""
    readme = folder / "README.md"
    ours = readme.is_file() and readme.read_bytes() == note.encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Files appear only when all are complete.
        with TemporaryDirectory(prefix=".simulating-", dir=folder) as temporary:
            draft = Path(temporary)
            (draft / readme.name).write_bytes(note.encode())
            (draft / "standmap.yaml").write_bytes(_template("standmap.yaml").encode())
            table.to_csv(draft / "plots.csv", index=False, lineterminator="\n")
            tree_list(table, seed=seed).to_csv(draft / "trees.csv", index=False, lineterminator="\n")
            if not ours:
                # Asked early too, as the rasters can take minutes.
                _refuse_to_replace(draft, folder)
            logger.info("Simulating %g x %g km in %s", size_km, size_km, folder)
            write_rasters(landscape, draft, dates=dates, truth=truth, n_jobs=n_jobs)
            if not ours:
                _refuse_to_replace(draft, folder)
            for name in _contents(draft):
                if not (folder / name).exists():
                    (folder / name).parent.mkdir(exist_ok=True)
                    (draft / name).rename(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the landscape ({error}). Choose another folder.") from error
    return folder / "standmap.yaml"


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _contents(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _refuse_to_replace(draft: Path, folder: Path) -> None:
    if taken := [name for name in _contents(draft) if (folder / name).exists()]:
        raise InputError(
            f"{folder} already holds {listing(taken)}, which the simulated landscape would replace. "
            "Choose a new or empty folder."
        )
