"""Converting a manifest's images to one shape, by resizing or by cropping as handwriting."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.tasks import report_progress
from ..images.ink.examples import convert_to_digits
from ..images.resize import allocate_images, resize_images
from . import mnist
from .assembly import infer_preprocessing
from .dataset import DOWNSCALED_NOTE, MAX_SIDE
from .examples import hash_images
from .readers.image_files import decode_image
from .readers.manifest import Manifest

DEFAULT_SIDE = 32
FILE_SAMPLE_SIZE, ARRAY_SAMPLE_SIZE = 24, 500
MAX_GREY_SPREAD = 24  # Channels that differ by less are a grey image's JPEG noise.


class PreprocessingOptions(NamedTuple):
    """The requested preprocessing. An option that is None is inferred from the images."""

    side: int | None = None
    colour: bool | None = None
    handwriting: bool = False
    default_side: int = DEFAULT_SIDE  # Without `side`, for images that are large or of mixed sizes.


class Preprocessor(NamedTuple):
    shape: Shape
    transform: Callable[[Array], Array]  # From (N, H, W, C) to (N, *shape).


class PreparedImages(NamedTuple):
    indices: Array  # Into the manifest's rows.
    images: Array
    source_keys: Array | None  # Hashes from before the transform, or None if it changed nothing.


def select_preprocessor(
    manifest: Manifest, indices: Array, options: PreprocessingOptions
) -> Preprocessor:
    """Select the output shape and the transform from a sample of the images at `indices`."""
    sample = _sample_images(manifest, indices)
    shapes = {image.shape for image in sample}
    if options.handwriting:
        # Cropping and centring them a second time would only blur them.
        is_prepared = shapes == {mnist.SHAPE} and infer_preprocessing(np.stack(sample)) == "digit"
        resize = partial(resize_images, shape=mnist.SHAPE)
        return Preprocessor(mnist.SHAPE, resize if is_prepared else convert_to_digits)
    sizes = {shape[:2] for shape in shapes}
    keeps_size = not options.side and len(sizes) == 1 and max(map(max, sizes)) <= MAX_SIDE
    size = sizes.pop() if keeps_size else (options.side or options.default_side,) * 2
    colour = any(shape[2] == 3 for shape in shapes) if options.colour is None else options.colour
    shape = (*size, 3 if colour else 1)
    if np.median([max(image.shape[:2]) for image in sample] or 0) > 3 * max(size):
        manifest.notes.append(DOWNSCALED_NOTE)
    return Preprocessor(shape, partial(resize_images, shape=shape))


def load_images(
    manifest: Manifest, indices: Array, preprocessor: Preprocessor
) -> Iterator[PreparedImages]:
    """Yield the images at the ascending `indices`. Add unreadable files to `manifest.skipped`."""
    for array_indices, array, rows in _locate_rows(manifest, indices):
        report_progress()
        originals = array if len(rows) == len(array) else array[rows]
        images = preprocessor.transform(originals)
        if manifest.group_keys is not None:
            yield PreparedImages(array_indices, images, manifest.group_keys[array_indices])
        else:
            keys = None if images is originals else hash_images(originals)
            yield PreparedImages(array_indices, images, keys)
    if not manifest.image_files:
        return
    images = allocate_images(len(indices), preprocessor.shape)
    keys = np.empty(len(indices), np.uint64)
    decoded: list[int] = []
    for index in indices:
        report_progress(len(decoded) / len(indices))
        try:
            original, count = decode_image(manifest.image_files[index])[None], len(decoded)
            images[count], keys[count] = (
                preprocessor.transform(original)[0],
                hash_images(original)[0],
            )
            if preprocessor.transform is convert_to_digits and not images[count].any():
                raise LabError("It is blank, so there is no handwriting to crop.")
            decoded.append(index)
        except LabError as error:
            manifest.skipped.append((manifest.files[index], str(error)))
    yield PreparedImages(np.array(decoded, int), images[: len(decoded)], keys[: len(decoded)])


def _locate_rows(manifest: Manifest, indices: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield (image indices, array, row indices) for each array that contains any of `indices`."""
    start = 0
    for array in manifest.arrays:
        if len(array_indices := indices[(start <= indices) & (indices < start + len(array))]):
            yield array_indices, array, array_indices - start
        start += len(array)


def _sample_images(manifest: Manifest, indices: Array) -> list[Array]:
    """Return a sample of the images at `indices`. Grey image files get one channel."""
    for _, array, rows in _locate_rows(manifest, indices):
        return list(array[rows[:ARRAY_SAMPLE_SIZE]])
    sample = []
    for index in indices[:: max(len(indices) // FILE_SAMPLE_SIZE, 1)]:
        with suppress(LabError):
            image = decode_image(manifest.image_files[index])
            is_colour = np.ptp(image, axis=2).max() > MAX_GREY_SPREAD
            sample.append(image if is_colour else image[..., :1])
    return sample
