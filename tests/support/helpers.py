"""Input factories and polling utilities that several test modules share."""

import io
import time
import tracemalloc
import zipfile

import numpy as np
import psutil
from PIL import Image, ImageDraw

from core.data.mnist import load_mnist
from core.recipes.presets import PRESETS

TINY_RECIPE = PRESETS["quick-mlp"].replace(
    epochs=1, train_size=2000, validation_size=500, test_size=500
)
LONG_RUNNING_RECIPE = PRESETS["quick-mlp"].replace(epochs=1000, validation_size=200, test_size=200)

# The strokes of each character, as (x, y) points in a unit square.
STROKES = {
    "1": [[(0.3, 0), (0.27, 1)]],
    "4": [[(0.15, 0), (0, 0.6), (0.7, 0.6)], [(0.52, 0.05), (0.5, 1)]],
    "5": [
        [(0.1, 0.03), (0.05, 0.45), (0.4, 0.4), (0.6, 0.6), (0.55, 0.9), (0.3, 1), (0, 0.9)],
        [(0.27, 0), (0.7, 0)],
    ],
    "7": [[(0, 0), (0.7, 0), (0.25, 1)]],
    "0": [[(0.33 + 0.33 * np.sin(t), 0.5 - 0.5 * np.cos(t)) for t in np.linspace(0, 6.3, 30)]],
    "crossed 7": [[(0, 0), (0.7, 0), (0.25, 1)], [(0.2, 0.5), (0.75, 0.5)]],
    "flagged 1": [[(0, 0.45), (0.4, 0), (0.4, 1)]],
    "+": [[(0, 0.5), (0.8, 0.5)], [(0.4, 0.1), (0.4, 0.9)]],
    "X": [[(0, 0), (0.9, 1)], [(0.9, 0), (0, 1)]],
}


def draw_characters(
    *characters, size=(280, 280), stroke_width=10, background="white", ink="black", mode="RGB"
):
    """Draw `characters` on `background`. Each is (key in STROKES, left, top, height)."""
    image = (
        Image.new(mode, size, background) if not isinstance(background, Image.Image) else background
    )
    for character, left, top, height in characters:
        for stroke in STROKES[character]:
            points = [(left + x * height, top + y * height) for x, y in stroke]
            ImageDraw.Draw(image).line(points, ink, stroke_width, joint="curve")
    return image


def encode_image(image, file_format="PNG", **options):
    """Encode a Pillow image or an array as the bytes of an image file."""
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, file_format, **options)
    return file.getvalue()


def encode_zip(files):
    """Encode `files`, a mapping from path to content, as the bytes of a ZIP archive."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def make_shape_files(count=20, names=("circle", "square", "triangle")):
    """Return PNG files of random outlines, keyed by path, with one directory per class."""
    rng, files = np.random.default_rng(0), {}
    for class_index, name in enumerate(names):
        for n in range(count):
            image = Image.new("RGB", (96, 96), "white")
            circle = (*rng.uniform(43, 53, 2), rng.uniform(26, 40))
            draw, width = ImageDraw.Draw(image), int(rng.integers(3, 7))
            draw.regular_polygon(circle, (40, 4, 3)[class_index], outline="black", width=width)
            files[f"{name}/{n}.png"] = encode_image(image)
    return files


def make_unbalanced_digits(nine_count):
    """Return the images and labels of 300 fours and `nine_count` nines."""
    train = load_mnist().train
    digits = train[train.labels == 4][:300] + train[train.labels == 9][:nine_count]
    return digits.images, digits.labels


def corrupt_bytes(content, rng):
    """Truncate `content`, or overwrite 1 to 4 of its bytes, mostly in the header."""
    if rng.random() < 0.3:
        return content[: rng.integers(len(content))]
    corrupted = bytearray(content)
    for _ in range(rng.integers(1, 5)):
        corrupted[int(len(content) * rng.random() ** 3)] = rng.integers(256)
    return bytes(corrupted)


def wait_until(condition):
    """Poll `condition` until it is truthy and return its value. Fail after 60 seconds."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition was not met within 60 seconds."
        time.sleep(0.02)
    return result


def measure_peak_bytes(function):
    """Call `function`, and return the peak of the memory that it allocated."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def has_exited(process):
    """Return whether `process` is a zombie or no longer exists."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def make_textures(count, seed=0, shape=(28, 28), class_count=3):
    """Return `count` noisy striped images and their zero-based labels.

    The label determines the stripe frequency.
    """
    rng, labels = np.random.default_rng(seed), np.arange(count) % class_count
    stripes = np.sin((labels[:, None] + 1) * np.linspace(0, 4 * np.pi, shape[0]))
    stripes = stripes.reshape(count, -1, *[1] * (len(shape) - 1))
    return (100 + 60 * stripes + rng.uniform(-40, 40, (count, *shape))).astype(np.uint8), labels


def make_noise_arrays():
    """Return 120 random 8×8 images and labels in 3 classes. The split sizes are 84, 18 and 18."""
    images = np.random.default_rng(0).integers(0, 256, (120, 8, 8), np.uint8)
    return images, np.arange(120) % 3
