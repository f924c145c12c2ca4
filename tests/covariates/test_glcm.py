import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from standmap.covariates.glcm import MAX_WINDOW, MEASURES, glcm


def scikit_image(grey, row, column, window, levels):
    """One pixel's measures. Nodata becomes an extra level, whose row and column are then dropped."""
    half = window // 2
    patch = grey[max(row - half, 0) : row + half + 1, max(column - half, 0) : column + half + 1]
    patch = np.where(patch < 0, levels, patch).astype(np.uint16)
    angles = np.arange(4) * np.pi / 4
    matrix = graycomatrix(patch, [1], angles, levels=levels + 1, symmetric=True)[:levels, :levels]
    matrix = matrix[..., matrix.sum(axis=(0, 1, 2)) > 0]
    if not matrix.size:
        return [np.nan] * len(MEASURES)
    return [graycoprops(matrix, name.replace("second_moment", "ASM")).mean() for name in MEASURES]


def image(shape, levels=32, holes=0.1, seed=0):
    random = np.random.default_rng(seed)
    return np.where(random.random(shape) < holes, -1, random.integers(0, levels, shape))


def assert_agrees(grey, window, levels, pixels):
    texture = glcm(grey, window=window, levels=levels)
    for pixel in pixels:
        ours = [texture[name][pixel] for name in MEASURES]
        np.testing.assert_allclose(ours, scikit_image(grey, *pixel, window, levels), rtol=1e-9, atol=1e-7)


def assert_same(first, second, crop=np.s_[:, :]):
    for name in first:
        np.testing.assert_array_equal(first[name], second[name][crop], err_msg=name)


def test_haralicks_example_has_its_known_values():
    texture = glcm([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]], window=7, levels=4)
    known = [1.225694, 0.978347, 0.699306, 0.951389, 0.659722, 2.112188, 0.137539, 0.525833]
    assert [texture[name][1, 2] for name in MEASURES] == pytest.approx(known, abs=1e-6)


@given(
    shape=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    window=st.sampled_from([3, 5, 9, 21]),
    levels=st.sampled_from([2, 5, 32]),
    holes=st.sampled_from([0, 0.2, 0.7]),
    seed=st.integers(0, 1000),
)
def test_every_pixel_agrees_with_scikit_image(shape, window, levels, holes, seed):
    assert_agrees(image(shape, levels, holes, seed), window, levels, np.ndindex(shape))


@pytest.mark.parametrize(("window", "levels"), [(3, 256), (31, 8), (61, 32), (61, 256), (63, 64), (129, 16)])
def test_large_windows_and_many_levels_agree_with_scikit_image(window, levels):
    pixels = [(0, 0), (70, 75), (139, 149), (3, 100), (100, 64)]
    assert_agrees(image((140, 150), levels), window, levels, pixels)


@pytest.mark.parametrize("window", [61, 255, 257, MAX_WINDOW])
@pytest.mark.parametrize("levels", [8, 256])
@pytest.mark.parametrize("pattern", ["bright", "stripes"])
def test_the_largest_sums_do_not_overflow(window, levels, pattern):
    grey = np.full((window, window), levels - 1)
    if pattern == "stripes":
        grey[::2] = 0
    else:
        grey[5, 5] -= 1
    half = window // 2
    texture = glcm(grey, window=window, levels=levels, margin=half)
    expected = scikit_image(grey, half, half, window, levels)
    np.testing.assert_allclose([texture[name].item() for name in MEASURES], expected, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("window", [3, 61])
def test_a_constant_window_is_perfectly_smooth(window):
    texture = glcm(np.full((9, 70), 7), window=window)
    for name, value in zip(MEASURES, [7, 0, 1, 0, 0, 0, 1, 1], strict=True):
        assert (texture[name] == value).all(), name


def test_a_window_without_pairs_is_nan():
    grey = np.full((5, 5), -1)
    grey[2, 2] = 3
    assert all(np.isnan(values).all() for values in glcm(grey, window=3).values())


@given(window=st.sampled_from([3, 7, 31, 61]), top=st.integers(0, 30), left=st.integers(0, 30))
def test_a_tile_with_its_halo_has_the_same_bits_as_the_whole(window, top, left):
    grey, half = image((100, 110)), window // 2
    tile = glcm(grey[top : top + window + 3, left : left + window + 3], window=window, margin=half)
    crop = np.s_[top + half : top + half + 4, left + half : left + half + 4]
    assert_same(tile, glcm(grey, window=window), crop)


@pytest.mark.parametrize("margin", [1, 3, 6, 10])
def test_any_margin_only_crops(margin):
    grey = image((20, 25))
    assert_same(
        glcm(grey, window=7, margin=margin), glcm(grey, window=7), np.s_[margin:-margin, margin:-margin]
    )


def test_threads_change_nothing():
    grey = image((251, 250))
    assert_same(glcm(grey, window=9, n_jobs=3), glcm(grey, window=9, n_jobs=1))


@pytest.mark.parametrize("window", [5, 61])
@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_alone_has_the_same_bits(name, window):
    grey = image((40, 50))
    alone = glcm(grey, window=window, measures=name)
    assert list(alone) == [name]
    assert_same(alone, glcm(grey, window=window))


def test_nodata_may_be_masked_or_any_negative_number():
    grey = image((12, 15))
    masked = np.ma.masked_equal(np.where(grey < 0, 255, grey).astype(np.uint8), 255)
    for spelling in masked, np.where(grey < 0, -(2**31), grey), np.asfortranarray(grey, np.int8):
        before = spelling.copy()
        assert_same(glcm(spelling, window=5), glcm(grey, window=5))
        np.testing.assert_array_equal(np.asarray(spelling), np.asarray(before))


@pytest.mark.parametrize(
    ("grey", "options", "message"),
    [
        ([[0, 32]], {}, "holds 32"),
        ([[0, 65536]], {}, "holds 65536"),
        ([[0.5, 1]], {}, "integers"),
        ([0, 1], {}, "two dimensions"),
        ([[0, 1]], {"window": 4}, "odd"),
        ([[0, 1]], {"window": 1}, "odd"),
        ([[0, 1]], {"window": MAX_WINDOW + 2}, "odd"),
        ([[0, 1]], {"levels": 257}, "2 to 256"),
        ([[0, 1]], {"margin": 1}, "more than half"),
        ([[0, 1]], {"margin": -1}, "0 or more"),
        ([[0, 1]], {"measures": ["entrpy"]}, "Did you mean 'entropy'"),
    ],
)
def test_bad_arguments_are_named(grey, options, message):
    with pytest.raises(ValueError, match=message):
        glcm(grey, **{"window": 3, **options})
