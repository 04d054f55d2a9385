import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import filters

import core
from core.images.display import apply_diverging_palette
from core.images.filtering import Pipeline
from core.images.kernels import FILTERS
from core.images.samples import PHOTOS, load_sample_image
from core.images.warp import warp_images
from core.nn.pooling import AveragePool, MaxPool


@pytest.mark.parametrize("seed", range(60))
def test_convolve_matches_scipy_correlation(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(256, size=(*rng.integers(7, 90, 2), 3), dtype=np.uint8)
    kernel = rng.normal(size=(*rng.integers(1, 8, 2), 3))
    if seed % 3:
        kernel = kernel[..., :1].repeat(3, axis=2)
    if seed % 3 == 2:
        image, kernel = image[..., :1], kernel[..., :1]
    padding, stride = int(rng.integers(0, 20)), int(rng.integers(1, 11))
    padded = np.pad(image.astype(float), [(padding, padding)] * 2 + [(0, 0)])
    expected = signal.correlate(padded, kernel, "valid")[::stride, ::stride, 0]
    arguments = image[..., 0] if seed % 3 == 2 else image, kernel[..., 0] if seed % 3 else kernel
    result = core.convolve(*arguments, padding=padding, stride=stride)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, atol=0.01)


def test_edge_filters_match_worked_examples():
    vertical = Pipeline(FILTERS["Vertical"]).apply(load_sample_image("8×6, bright left"))
    horizontal = Pipeline(FILTERS["Horizontal"]).apply(load_sample_image("8×6, bright top"))
    assert vertical.tolist() == [[0, 735, 735, 0]] * 6
    assert horizontal.tolist() == [[value] * 4 for value in (0, 0, 735, 735, 0, 0)]


def test_sobel_magnitude_matches_scikit_image():
    image = load_sample_image("Photographer")[:60, 200:260]
    expected = filters.sobel(image.astype(float))[1:-1, 1:-1] * 4 * np.sqrt(2)
    np.testing.assert_allclose(
        Pipeline(FILTERS["Sobel magnitude"]).apply(image), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    "image, kernel, options, message",
    [
        (np.ones((2, 2)), np.ones((3, 3)), {}, "larger than its 2×2 input"),
        (np.ones((5, 5)), np.ones((3, 3, 3)), {}, "3 channels"),
        (np.ones((5, 5)), [[np.nan]], {}, "finite"),
        (np.ones((5, 5)), [[1], [1, 2]], {}, "grid"),
        (np.ones((5, 5)), [[1]], {"stride": 0}, "stride"),
        (np.ones((5, 5)), [[1]], {"padding": -1}, "padding"),
        (np.ones((5, 5)), [[1]], {"padding": 10**6}, "limit"),
    ],
)
def test_convolve_rejects_invalid_arguments(image, kernel, options, message):
    with pytest.raises(core.LabError, match=message):
        core.convolve(image, kernel, **options)


@pytest.mark.parametrize("pool", [None, MaxPool(), AveragePool()])
def test_pixel_explanation_matches_pipeline_output(pool):
    image = np.random.default_rng(0).integers(256, size=(11, 9, 3), dtype=np.uint8)
    pipeline = Pipeline(FILTERS["Sobel vertical"], padding=2, stride=2, relu=True, pool=pool)
    result = pipeline.apply(image)
    for index in np.ndindex(result.shape):
        explanation = pipeline.trace_pixel(image, *index)
        assert explanation.value == result[index]
        if isinstance(pool, AveragePool):
            assert (explanation.pooled.mean(), explanation.pooled[0, 0]) == (
                explanation.value,
                max(*explanation.weighted_sums, 0),
            )
        else:
            assert max(*explanation.weighted_sums, 0) == explanation.value
    laplacian = Pipeline(FILTERS["Laplacian"])
    np.testing.assert_array_equal(sum(laplacian.convolve_channels(image)), laplacian.apply(image))


def test_signed_colour_map_diverges_from_zero():
    values = np.array([[-735.0, 0, 100, 735]])
    assert apply_diverging_palette(values)[0, [0, 1, 3]].tolist() == [
        [33, 102, 172],
        [247] * 3,
        [204, 85, 0],
    ]


def test_sample_photos_load_offline():
    assert all(min(load_sample_image(name).shape[:2]) > 100 for name in PHOTOS)


def test_warp_matches_scipy():
    images = np.random.default_rng(0).integers(256, size=(2, 9, 12, 3)).astype(np.float32)
    options = {"order": 1, "mode": "nearest"}
    expected_shifted = ndimage.shift(images, (0, 1.5, -2.25, 0), **options)
    expected_rotated = ndimage.rotate(images, 25, (1, 2), reshape=False, **options)
    np.testing.assert_allclose(warp_images(images, shift=(1.5, -2.25)), expected_shifted, atol=0.01)
    np.testing.assert_allclose(warp_images(images, rotation=25), expected_rotated, atol=0.01)
    matrix = np.array([[1 / 1.2, 0], [np.tan(np.radians(20)) / 0.8, 1 / 0.8]])
    offset = np.array([4, 5.5]) - matrix @ [4, 5.5]
    expected_sheared = ndimage.affine_transform(images[0, ..., 0], matrix, offset, **options)
    np.testing.assert_allclose(
        warp_images(images, scale=(1.2, 0.8), shear=20)[0, ..., 0], expected_sheared, atol=0.01
    )
