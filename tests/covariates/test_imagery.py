import numpy as np
import pytest

from builders import features, write_raster
from standmap.errors import ConfigError, InputError

ROLES = ["blue", "green", "red", "nir", "swir1", "swir2"]


def imagery(path, **settings):
    return {"kind": "imagery", "path": str(path), "bands": ["red", "nir"], "indices": ["ndvi"], **settings}


def pixels(*bands, dtype="uint16"):
    return np.array(bands, dtype).reshape(len(bands), 1, -1)


def test_indices_have_their_textbook_values(tmp_path):
    path = write_raster(tmp_path / "a.tif", pixels(0.04, 0.07, 0.05, 0.4, 0.2, 0.1, dtype="float32"))
    expected = {"ndvi": 7 / 9, "ndmi": 1 / 3, "nbr": 0.6, "nbr2": 1 / 3, "evi": 0.625}
    expected |= {"savi": 0.525 / 0.95, "msavi": (1.8 - 0.44**0.5) / 2}
    found = features(a=imagery(path, bands=ROLES, indices=list(expected)))
    assert {name: found[f"a_{name}"].item() for name in expected} == pytest.approx(expected, rel=1e-6)


def test_the_offset_comes_before_the_index_and_zero_is_fill(tmp_path):
    path = write_raster(tmp_path / "a.tif", pixels([8000, 0], [20000, 0]))
    found = features(a=imagery(path, scale=0.0000275, offset=-0.2))
    np.testing.assert_allclose(found["a_ndvi"], [[0.892, np.nan]], atol=5e-4)


def test_unsigned_bands_do_not_wrap_and_only_all_zero_is_a_border(tmp_path):
    found = features(a=imagery(write_raster(tmp_path / "a.tif", pixels([3000, 0, 0], [1000, 0, 500]))))
    np.testing.assert_equal(found["a_ndvi"], [[-0.5, np.nan, 1]])
    np.testing.assert_equal(found["a_red"], [[3000, np.nan, 0]])


def test_an_offset_applied_twice_stops_the_run(tmp_path):
    path = write_raster(tmp_path / "a.tif", pixels(300, 3000))
    with pytest.raises(InputError, match="mostly negative"):
        features(a=imagery(path, scale=0.0001, offset=-0.1))


def test_an_index_with_constants_refuses_stored_numbers(tmp_path):
    with pytest.raises(InputError, match=r"savi .* Set `scale`"):
        features(a=imagery(write_raster(tmp_path / "a.tif", pixels(300, 3000)), indices=["savi"]))


def test_a_missing_role_or_unknown_index_is_named(tmp_path):
    path = write_raster(tmp_path / "a.tif", pixels(300, 3000))
    with pytest.raises(ConfigError, match="nbr needs swir2"):
        features(a=imagery(path, indices=["nbr"]))
    with pytest.raises(ConfigError, match="Did you mean 'ndvi'"):
        features(a=imagery(path, indices=["nvdi"]))


def test_bands_are_found_by_description_number_or_file_name(tmp_path):
    described = write_raster(tmp_path / "a.tif", pixels(3000, 1000), descriptions=("NIR", "Red"))
    for name, value in (("B1", 1000), ("B11", 3000)):
        write_raster(tmp_path / "scene" / f"x_{name}.TIF", pixels(value))
    for source in (
        imagery(described, bands=None),
        imagery(described, bands={"red": 2, "nir": 1}),
        imagery(tmp_path / "scene", bands={"red": "B1", "nir": "b11"}),
        imagery(tmp_path / "scene", bands={"red": 1, "nir": 11}),
    ):
        assert features(a=source)["a_ndvi"].item() == 0.5


def test_several_dates_give_the_median_of_the_clear_ones(tmp_path):
    dates = np.random.default_rng(0).uniform(0, 0.3, (5, 2, 6, 6)).astype("float32")
    dates[1:][dates[1:] < 0.15] = np.nan
    for number, date in enumerate(dates):
        write_raster(tmp_path / f"date_{number}.tif", date)
    found = features(a=imagery(tmp_path / "date_*.tif"))
    np.testing.assert_allclose(found["a_red"], np.nanmedian(dates[:, 0], axis=0), rtol=1e-6)


def test_a_far_pixel_or_a_crop_changes_no_texture(tmp_path):
    image = np.random.default_rng(1).uniform(0.02, 0.4, (2, 30, 30))
    texture = {"of": ["ndvi", "nir"], "window": 5}
    whole = features(a=imagery(write_raster(tmp_path / "a.tif", image), texture=texture))
    image[:, 18, 18] = 0.001, 1.2
    cropped = features(a=imagery(write_raster(tmp_path / "b.tif", image[:, :20, :20]), texture=texture))
    for name in whole:
        np.testing.assert_equal(cropped[name][:15, :15], whole[name][:15, :15])


def test_uniform_canopy_leaves_no_hole_and_a_cloud_stays_one(tmp_path):
    image = np.stack([np.full((7, 7), 0.03), np.full((7, 7), 0.3)])
    image[:, 3, 3] = np.nan
    found = features(a=imagery(write_raster(tmp_path / "a.tif", image), texture={"of": "ndvi"}))
    np.testing.assert_equal(found["a_ndvi_correlation"], np.where(np.isnan(image[0]), np.nan, 1))
    assert np.nanmax(found["a_ndvi_contrast"]) == 0
