"""The ground filters against the package cloth-simulation-filter: CPU time on one thread, and accuracy.

The peer is optional: `import CSF` must work. The accuracy tables of docs/ground.md need STANDMAP_DATA.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from sklearn.metrics import cohen_kappa_score

from standmap.config.ground import GroundSection
from standmap.covariates.lidar.ground import classify_ground
from timing import best_seconds, report

AUTO, CLOTH = GroundSection(), GroundSection(method="csf")
PACKAGE_DEFAULTS = GroundSection(method="csf", resolution=1, rigidness=3, slope_smoothing=True)


class Cloud(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    last: np.ndarray
    ground: np.ndarray


Filter = Callable[[Cloud], np.ndarray]


def read(path: Path) -> Cloud:
    file = laspy.read(path)
    last = np.asarray(file.return_number) >= np.asarray(file.number_of_returns)
    return Cloud(*np.ascontiguousarray(file.xyz.T), last, np.isin(file.classification, (2, 9)))


def wooded_hills(count: int, side: float) -> Cloud:
    """Slopes of up to 20 degrees, under a canopy that 5 to 95% of the pulses get through."""
    random = np.random.default_rng(0)
    x, y = random.random((2, count)) * side
    # In scan lines, as files are.
    order = np.lexsort((x, y // 1))
    x, y = x[order], y[order]
    ground = random.random(count) < 0.5 + 0.45 * np.sin(x / 40) * np.sin(y / 55)
    z = 300 + 35 * np.sin(x / 130) + 20 * np.cos(y / 90) + random.normal(0, 0.05, count)
    z += np.where(ground, 0, 25 * random.random(count) ** 0.6)
    return Cloud(x + 500_123, y + 4_000_234, z, np.ones(count, bool), ground)


def ours(settings: GroundSection, cloud: Cloud) -> np.ndarray:
    return classify_ground(cloud.x, cloud.y, cloud.z, settings, last_return=cloud.last)


def theirs(settings: GroundSection, cloud: Cloud, seconds: list[float] | None = None) -> np.ndarray:
    """`seconds` receives the time of the filter alone, without the copying in and out."""
    import CSF

    cloth, found, others = CSF.CSF(), CSF.VecInt(), CSF.VecInt()
    cloth.params.cloth_resolution, cloth.params.rigidness = settings.resolution, settings.rigidness
    cloth.params.bSloopSmooth = settings.slope_smoothing
    cloth.setPointCloud(np.column_stack(cloud[:3])[cloud.last])
    # It logs from C++.
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            spent = best_seconds(lambda: cloth.do_filtering(found, others, False), repeats=1)
        finally:
            os.dup2(saved, 1)
            os.close(saved)
    if seconds is not None:
        seconds.append(spent)
    ground = np.zeros(len(cloud.z), bool)
    ground[np.flatnonzero(cloud.last)[np.array(found, int)]] = True
    return ground


def kappa(cloud: Cloud, ground: np.ndarray) -> float:
    return 100 * cohen_kappa_score(cloud.ground, ground)


def model_errors(cloud: Cloud, ground: np.ndarray) -> np.ndarray:
    """The TIN of these points less that of the reference, every metre where both exist."""
    plan = np.column_stack([cloud.x - cloud.x.min(), cloud.y - cloud.y.min()])
    nodes = tuple(np.mgrid[: plan[:, 0].max(), : plan[:, 1].max()])
    found, reference = (
        LinearNDInterpolator(plan[kept], cloud.z[kept])(nodes) for kept in (ground, cloud.ground)
    )
    return (found - reference)[np.isfinite(found - reference)]


def speed(name: str, cloud: Cloud, settings: GroundSection, *, peer: bool, target: float | None) -> None:
    seconds: list[float] = []
    to_match = kappa(cloud, theirs(settings, cloud, seconds)) if peer else 0
    for label, own in (
        (f"Cloth filter at {settings.resolution:g} m", settings),
        ("Default ground filter", AUTO),
    ):
        # Vendors thin their ground class, so on real clouds only like can be compared with like.
        if (reached := kappa(cloud, ours(own, cloud))) < to_match - 1 and (own is settings or target):
            raise AssertionError(f"{label}, {name}: kappa is {reached:.1f}%, and the peer's {to_match:.1f}%")
        time = best_seconds(partial(ours, own, cloud))
        if peer:
            package = f"cloth-simulation-filter at {settings.resolution:g} m"
            report(f"{label}, {name}", ours=time, peer=package, theirs=seconds[0], unit="s", target=target)
        else:
            print(f"| {label}, {name} | {time:.3g} s | cloth-simulation-filter skipped | | |", flush=True)


def accuracy(data: Path, filters: dict[str, Filter]) -> None:
    samples = {path.stem[4:]: read(path) for path in sorted(data.glob("isprs-filter-test/*.laz"))}
    print(f"\n| Kappa, % | {' | '.join(samples)} | Mean |", flush=True)
    for name, classify in filters.items():
        scores = [kappa(cloud, classify(cloud)) for cloud in samples.values()]
        print(
            f"| {name} | {' | '.join(f'{score:.1f}' for score in [*scores, np.mean(scores)])} |", flush=True
        )

    print("\n| Ground model | Filter | RMSE m | Bias m | 95% within m |", flush=True)
    for files in ("chablais3/*.laz", "lidr-tiles/Topography.laz", "quatre-montagnes/laz/*.laz"):
        clouds = [read(path) for path in sorted(data.glob(files))]
        for name in ("auto", "csf"):
            errors = np.concatenate([model_errors(cloud, filters[name](cloud)) for cloud in clouds])
            figures = np.sqrt(np.mean(errors**2)), errors.mean(), np.percentile(np.abs(errors), 95)
            print(f"| {files} | {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


def main() -> None:
    # On more threads, the peer's results vary from run to run.
    os.environ["OMP_NUM_THREADS"] = "1"
    try:
        import CSF  # noqa: F401

        peer = True
    except ImportError as error:
        peer = False
        print(f"Skipping cloth-simulation-filter: {error}", file=sys.stderr)

    one_metre = GroundSection(method="csf", resolution=1)
    speed("3 M points on 1 km2", wooded_hills(3_000_000, 1000), one_metre, peer=peer, target=3)
    if folder := os.environ.get("STANDMAP_DATA"):
        data = Path(folder)
        speed("Topography.laz", read(data / "lidr-tiles/Topography.laz"), CLOTH, peer=peer, target=None)
        filters: dict[str, Filter] = {"auto": partial(ours, AUTO)}
        for suffix, settings in (("", CLOTH), (", 1 m, rigidness 3, smoothed", PACKAGE_DEFAULTS)):
            filters[f"csf{suffix}"] = partial(ours, settings)
            if peer:
                filters[f"The package{suffix}"] = partial(theirs, settings)
        accuracy(data, filters)


if __name__ == "__main__":
    main()
