import pickle
import shutil

import numpy as np
import pytest

from builders import WEST, write_raster
from downloads import Reader, computed
from standmap.errors import ConfigError, InputError


@pytest.fixture
def read(tmp_path_factory):
    return Reader("raster", tmp_path_factory.mktemp("cache"))


def test_modis_codes_are_masked_before_averaging(tmp_path, read):
    stored = np.array([[30, 30], [254, 255]], "uint8")
    path = write_raster(tmp_path / "lai.tif", stored, pixel=50, nodata=255)
    assert read(path, product="modis-lai")["a"].item() == pytest.approx(3)
    named = write_raster(tmp_path / "MOD15A2H.061_Lai_500m_doy2015009_aid0001.tif", stored, pixel=50)
    assert read(named)["a"].item() == pytest.approx(3)


@pytest.mark.parametrize(
    ("product", "dtype", "stored", "code", "value"),
    [
        ("emis32", "uint8", 245, 0, 0.98),
        ("lstd", "uint16", 15000, 0, 300),
        ("lstn", "uint16", 14000, 0, 280),
        ("fpar", "uint8", 80, 249, 0.8),
        ("et", "int16", 250, 32761, 25),
        ("et", "uint16", 12000, 65529, 1200),
        ("pet", "int16", 400, 32767, 40),
        ("le", "int16", 700, 32762, 7e6),
        ("ple", "int16", 900, 32766, 9e6),
        ("gpp", "int16", 500, 32761, 0.05),
        ("psnnet", "int16", -20, 32765, -0.002),
        ("treecover", "uint8", 0, 200, 0),
    ],
)
def test_each_modis_variable_has_its_scale_and_codes(tmp_path, read, product, dtype, stored, code, value):
    path = write_raster(tmp_path / "a.tif", np.array([[stored, code]], dtype))
    np.testing.assert_allclose(read(path, product=f"modis-{product}")["a"], [[value, np.nan]], rtol=1e-6)


def test_a_year_of_sums_is_a_total_that_gaps_and_further_years_do_not_change(tmp_path, read):
    def year(number):
        for day in range(1, 366, 8):
            total = 20 * min(8, 366 - day)
            for tile in (0, 1):
                stored = np.array([[total, 32767 if day % 3 else total]], "int16")
                name = f"MOD16A2GF.A{number}{day:03}.h1{tile}v11.061"
                write_raster(tmp_path / f"{name}_ET_500m.tif", stored, west=WEST + 200 * tile)
        write_raster(tmp_path / f"{name}_PET_500m.tif", stored * 0)

    year(2014)
    np.testing.assert_allclose(read(tmp_path, product="modis-et")["a"], [[730] * 4], rtol=1e-6)
    with pytest.raises(ConfigError, match="modis-et, modis-pet"):
        read(tmp_path)
    with pytest.raises(InputError, match="too few for a total"):
        read(tmp_path, product="modis-et", dates=["2014-12", "2015-06"])
    year(2015)
    np.testing.assert_allclose(read(tmp_path, product="modis-et")["a"], 730.5, rtol=1e-6)
    stack = read.stack(tmp_path, product="modis-et", windows={"june": "2015-06"})
    np.testing.assert_allclose(computed(stack)["june"], 60, rtol=1e-6)
    assert len(stack.sources["a"].inputs(stack.grid, ["a_june"])) == 5 * 2


def test_means_weigh_each_period_by_its_days(tmp_path, read):
    stored = np.array([[[10]], [[36]], [[0]]], "uint8")
    names = ("2015_12_19_Lai_500m", "2015_12_27_Lai_500m", "2015_12_27_FparLai_QC")
    path = write_raster(tmp_path / "export.tif", stored, descriptions=names)
    assert read(path, product="modis-lai")["a"].item() == pytest.approx((8 * 1 + 5 * 3.6) / 13)
    with pytest.raises(InputError, match="no file is from 2016"):
        read(path, product="modis-lai", dates=2016)


def test_a_product_is_not_applied_to_the_wrong_or_an_already_scaled_file(tmp_path, read):
    with pytest.raises(InputError, match="product: other"):
        read(write_raster(tmp_path / "lai.tif", [[3.2]]), product="modis-lai")
    with pytest.raises(ConfigError, match="named as modis-fpar"):
        read(write_raster(tmp_path / "Fpar_500m.tif", [[3]]), product="modis-lai")


def test_both_worldclim_versions_give_the_same_units(tmp_path, read):
    for number, old, new in ((1, 194, 19.4), (4, 2105, 210.5), (12, 1500, 1500.0)):
        write_raster(tmp_path / "old" / f"bio{number}.tif", np.array([[old]], "int16"))
        write_raster(tmp_path / "new" / f"wc2.1_30s_bio_{number}.tif", [[new]])
    archive = shutil.make_archive(tmp_path / "new", "zip", tmp_path / "new")
    for stack in (read.stack(tmp_path / "old", product="worldclim"), read.stack(archive)):
        assert [values.item() for values in computed(stack).values()] == pytest.approx([19.4, 210.5, 1500])
        assert [feature.unit for feature in stack.features.values()] == ["°C", "°C x 100", "mm"]
    with pytest.raises(InputError, match=r"worldclim-1\.4"):
        read(write_raster(tmp_path / "bio_1.tif", [[194.0]]), product="worldclim")


def test_hdf4_layers_have_their_place_scale_and_valid_range(tmp_path, read):
    hdf = pytest.importorskip("pyhdf.SD")
    path = tmp_path / "MOD15A2H.A2015009.h13v11.061.2021001000000.hdf"
    file = hdf.SD(str(path), hdf.SDC.WRITE | hdf.SDC.CREATE)
    structure = 'GridName="G"\nXDim=2\nYDim=2\nUpperLeftPointMtrs=(-4600000.0,-2300000.0)\n'
    setattr(
        file, "StructMetadata.0", f"{structure}LowerRightMtrs=(-4599000.0,-2301000.0)\nProjection=GCTP_SNSOID"
    )
    for name, scale in (("Fpar_500m", 0.01), ("Lai_500m", 0.1)):
        layer = file.create(name, hdf.SDC.UINT8, (2, 2))
        layer[:] = np.array([[10, 20], [254, 40]], "uint8")
        layer.scale_factor, layer.valid_range = scale, [0, 100]
        layer.endaccess()
    file.end()
    sphere = "+proj=sinu +R=6371007.181 +units=m"
    like = write_raster(
        tmp_path / "like.tif", np.ones((2, 2)), pixel=500, west=-4.6e6, north=-2.3e6, crs=sphere
    )
    stack = pickle.loads(pickle.dumps(read.stack(path, {"like": like}, product="modis-lai")))
    np.testing.assert_allclose(computed(stack, 1)["a"], [[1, 2], [np.nan, 4]])
    np.testing.assert_allclose(
        read(path, {"like": like})["fpar_500m"], [[0.1, 0.2], [np.nan, 0.4]], rtol=1e-6
    )
    with pytest.raises(InputError, match="does not hold modis-et"):
        read(path, product="modis-et")
    path.write_bytes(b"<html>Log in</html>")
    with pytest.raises(InputError, match="cannot be read as HDF4"):
        read(path)


def test_coarse_layers_are_interpolated_unless_they_are_classes(tmp_path, read):
    path = write_raster(tmp_path / "a.tif", np.array([[13, 17]], "uint8"), pixel=400)
    assert set(read(path, categorical=True)["a"].ravel()) == {13, 17}
    np.testing.assert_allclose(read(path)["a"][0], [13, 13, 13.5, 14.5, 15.5, 16.5, 17, 17])
