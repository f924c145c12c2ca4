"""A simulated survey shaped like that of the Paiyashan paper: a few plots in well-stocked stands, and Landsat."""

from pathlib import Path
from tempfile import TemporaryDirectory

from standmap.simulation.landscape import Landscape
from standmap.simulation.rasters import write_rasters
from standmap.simulation.survey import survey

PLOTS, LEAST_VOLUME = 110, 70


def write_forest_park(folder: Path, *, seed: int, n_jobs: int | None) -> None:
    """110 plots of at least 70 m3/ha, on 3,745 ha."""
    landscape = Landscape(seed, 6.12)
    with TemporaryDirectory(dir=folder) as temporary:
        write_rasters(landscape, Path(temporary), dates=3, truth=False, n_jobs=n_jobs)
        for scene in Path(temporary).glob("landsat_*.tif"):
            scene.rename(folder / scene.name)
    plots = survey(landscape, plots=20 * PLOTS, cluster_size=1).query(f"volume >= {LEAST_VOLUME}").head(PLOTS)
    plots[["plot_id", "easting", "northing", "volume"]].to_csv(
        folder / "plots.csv", index=False, lineterminator="\n"
    )
