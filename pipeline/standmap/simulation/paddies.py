"""A simulated rice season shaped like that of the rice yield paper: five images, daily weather, very few fields."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import Affine, xy

from standmap.simulation.noise import Noise

CRS, SHAPE = "EPSG:32651", (200, 450)
TRANSFORM = Affine(30, 0, 699_990, 0, -30, 4_920_000)
# The day of each growth stage's image, and a typical field's leaf area index then.
STAGES = {"20170605": 0.3, "20170702": 1.6, "20170804": 3.2, "20170828": 2.6, "20170922": 1.4}
# Reflectance of flooded ground and of a closed canopy.
BANDS = {"blue": (0.06, 0.025), "green": (0.08, 0.06), "red": (0.075, 0.03), "nir": (0.1, 0.48)}
# Each district's fields, and the columns of pixels that it spans.
DISTRICTS = {"first": (16, 0, 300), "second": (6, 330, 450)}
STATIONS = 8


def write_paddies(folder: Path, *, seed: int, n_jobs: int | None = None) -> None:
    """Yields of 16 fields in one district and 6 in the next, on 13.5 x 6 km."""
    noise, random = Noise(seed), np.random.default_rng(seed)
    y, x = 30 * (np.indices(SHAPE) + 0.5)
    field = noise.parcels("fields", x, y, size=300)
    vigour = 0.6 * noise.smooth("vigour", x, y, scale=4000, octaves=2) + 0.8 * noise.spread("care", *field)
    for day, leaf_area in STAGES.items():
        growth = 0.2 * vigour + 0.12 * noise.spread(f"timing {day}", *field)
        cover = 1 - np.exp(-0.5 * leaf_area * np.exp(growth))
        haze = 0.004 * noise.smooth(f"haze {day}", x, y, scale=5000)
        bands = [ground + (canopy - ground) * cover + haze for ground, canopy in BANDS.values()]
        _write_scene(
            folder / f"scene_{day}.tif", np.array(bands) * random.normal(1, 0.03, (len(BANDS), *SHAPE))
        )

    fields = []
    for district, (count, first, last) in DISTRICTS.items():
        rows, columns = random.integers(0, SHAPE[0], count), random.integers(first, last, count)
        easting, northing = xy(TRANSFORM, rows, columns)
        harvest = (7500 + 950 * vigour[rows, columns] + random.normal(0, 450, count)).round()
        fields.append(
            pd.DataFrame({"district": district, "easting": easting, "northing": northing, "yield": harvest})
        )
    table = pd.concat(fields, ignore_index=True)
    table.set_axis(table.index + 1).to_csv(folder / "fields.csv", index_label="field", lineterminator="\n")
    _weather(random).to_csv(folder / "weather.csv", index=False, lineterminator="\n")


def _write_scene(path: Path, reflectance: np.ndarray) -> None:
    layout = {"height": SHAPE[0], "width": SHAPE[1], "count": len(BANDS), "crs": CRS, "transform": TRANSFORM}
    with rasterio.open(
        path, "w", driver="GTiff", dtype="uint16", nodata=0, compress="deflate", **layout
    ) as file:
        file.write(np.rint(10_000 * reflectance).clip(1).astype(np.uint16))
        file.descriptions, file.scales = tuple(BANDS), (0.0001,) * len(BANDS)
        file.update_tags(SIMULATED="yes", TIFFTAG_IMAGEDESCRIPTION="Simulated by standmap. Not a real place.")


def _weather(random: np.random.Generator) -> pd.DataFrame:
    """Stations in a ring around the districts share each day's weather, with a gradient across them."""
    days = pd.date_range("2017-05-20", "2017-09-30")
    station, day = np.indices((STATIONS, len(days))).reshape(2, -1)
    angle, (east, north) = 2 * np.pi * station / STATIONS, xy(TRANSFORM, SHAPE[0] // 2, SHAPE[1] // 2)

    def varying(shared: float, local: float) -> np.ndarray:
        lasting = local * np.cos(angle + random.uniform(0, 2 * np.pi))
        return random.normal(0, shared, len(days))[day] + lasting + random.normal(0, local / 3, len(day))

    mean, cloud = 14 + 10 * np.sin(np.pi * day / len(days)) + varying(2, 0.7), varying(1, 0.4)
    swing = (5 - cloud).clip(1)
    table = {
        "station": station + 1,
        "easting": (east + 12_000 * np.cos(angle)).round(),
        "northing": (north + 8000 * np.sin(angle)).round(),
        "date": days[day],
        "tmean": mean,
        "tmax": mean + swing,
        "tmin": mean - swing,
        "rain": 14 * cloud.clip(0),
        "radiation": (19 - 4 * cloud).clip(2),
    }
    return pd.DataFrame(table).round(dict.fromkeys(["tmean", "tmax", "tmin", "rain", "radiation"], 1))
