"""Labelled images of handwritten digits and numbers, for tests and for the benchmark."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from core.common.arrays import Array
from core.data.mnist import load_mnist
from core.handwriting.page import WORKING_SIDE
from core.images.image_files import read_image
from core.images.ink.digit import crop_to_ink
from tests.support.photos import draw_comb_field, generate_phone_photo
from tests.support.random_networks import choose_option
from tests.support.strokes import LabelledStrokes, parse_stroke_code, rasterise_scaled_strokes

type Case = tuple[Array, str]  # An image and its ground-truth text.
type ImageGenerator = Callable[[Array, np.random.Generator], bytes]


# A sign's strokes, its size and its top offset, where a digit is 240 high.
SIGNS = {".": ("00 01", 10, 215), ",": ("~02 22 40", 80, 200), "-": ("00 09", 130, 110)}


def paste_ink(page: Array, ink: Array, top: int, left: int) -> None:
    """Add `ink` to `page` in place at (`top`, `left`), taking the maximum where they overlap."""
    region = page[top:, left:][: ink.shape[0], : ink.shape[1]]
    np.maximum(region, ink, out=region)


def rotate_page(page: Array, degrees: float) -> Array:
    """Crop the ink of `page`, shrink it to a third, and rotate it by `degrees`."""
    image = Image.fromarray(crop_to_ink(page)).reduce(3)
    return np.asarray(image.rotate(degrees, Image.Resampling.BILINEAR, expand=True))


def stretch_lower_half(ink: Array, fraction: float) -> Array:
    """Stretch the lower half of `ink`, so that its height grows by `fraction`."""
    upper, lower = np.array_split(ink, 2)
    return np.vstack([upper, ndimage.zoom(lower, (1 + 2 * fraction, 1), order=1)])


class CaseGenerator:
    """Generates labelled evaluation images from the validation or the test split."""

    def __init__(
        self,
        validation: bool,
        pen_digits: Sequence[LabelledStrokes] = (),
        scans: Sequence[Case] = (),
    ) -> None:
        """Load the MNIST split selected by `validation`.

        `pen_digits` and `scans` are optional additional sources of ink images.
        """
        self.seed = int(validation)
        self.rng = np.random.default_rng(self.seed)
        self.mnist = load_mnist().get_splits()[1 if validation else 2]
        self.pen_digits, self.scans = pen_digits, scans

    def sample_digit(self, source: int) -> Case:
        """Sample a digit's ink and label. `source` is 0 for MNIST, 1 for pen, 2 for scans."""
        if source == 1 and self.pen_digits:
            label, strokes = choose_option(self.rng, self.pen_digits)
            ink = rasterise_scaled_strokes(
                strokes, 240, self.rng.uniform(4, 26), np.array([20, 20])
            )
            return crop_to_ink(ink), str(label)
        if source == 2 and self.scans:
            ink, text = choose_option(self.rng, self.scans)
            ink = crop_to_ink((ink / ink.max() - 0.15).clip(min=0))
            return crop_to_ink(
                (2 * ndimage.zoom(ink, 240 / max(ink.shape), order=1)).clip(0, 1)
            ), text
        index = self.rng.integers(len(self.mnist))
        image = self.mnist.images[index, ..., 0]
        smooth = ndimage.zoom(image / image.max(), 12, order=1)
        return crop_to_ink(((smooth - 0.35) * 8).clip(0, 1)), str(self.mnist.labels[index])

    def render_sign(self, sign: str) -> Case:
        """Render the punctuation `sign` at its vertical offset."""
        code, size, top = SIGNS[sign]
        ink = rasterise_scaled_strokes(
            parse_stroke_code(code, self.rng), size, self.rng.uniform(14, 26), np.array([20, 20])
        )
        return np.pad(crop_to_ink(ink), ((top, 0), (0, 0))), sign

    def sample_number(self, gaps: tuple[float, float], signs: str = "") -> Case:
        """Sample a 2- to 5-digit number with spacing in `gaps`, and one of `signs` if given."""
        source = int(self.rng.integers(3))
        parts = [self.sample_digit(source) for _ in range(self.rng.integers(2, 6))]
        if signs:
            sign = signs[self.rng.integers(len(signs))]
            parts.insert(
                0 if sign == "-" else self.rng.integers(1, len(parts)), self.render_sign(sign)
            )
        row, left = np.zeros((360, 2400)), 0
        for ink, _ in parts:
            paste_ink(row, ink, int(self.rng.integers(20)), left)
            left += max(ink.shape[1] + round(240 * self.rng.uniform(*gaps)), 0)
        return crop_to_ink(row), "".join(label for _, label in parts)

    def sample_page(self) -> Case:
        """Sample a rotated page of 3 or 4 rows of two numbers, with newline-separated text."""
        page, texts, top = np.zeros((2200, 4400), np.float32), [], 0
        for _ in range(self.rng.integers(3, 5)):
            left, numbers = int(self.rng.integers(200)), []
            for ink, text in (self.sample_number((0.08, 0.3)) for _ in range(2)):
                paste_ink(page, ink, top, left)
                left += ink.shape[1] + round(240 * self.rng.uniform(1.2, 1.8))
                numbers.append(text)
            top += round(240 * self.rng.uniform(1.25, 1.8))
            texts.append(" ".join(numbers))
        return rotate_page(page, self.rng.normal(0, 5)), "\n".join(texts)

    def sample_ledger(self, max_tail_length: float, column_count: int) -> Case:
        """Sample a page of 3 or 4 rows, in columns that are vertically offset from each other.

        The tails of its 7s and 9s hang up to `max_tail_length` digit heights below the line.
        """
        rng, page = self.rng, np.zeros((2800, 2400 * column_count), np.float32)
        source, pitch = int(rng.integers(3)), 240 * rng.uniform(1.45, 2.1)
        rows: list[list[str]] = [[] for _ in range(rng.integers(3, 5))]
        for column in range(column_count):
            column_top = rng.uniform(0, 130)
            for index, numbers in enumerate(rows):
                left, text = 2000 * column + int(rng.integers(80)), ""
                for _ in range(rng.integers(3, 6)):
                    ink, label = self.sample_digit(source)
                    if label in "79":
                        ink = stretch_lower_half(ink, max_tail_length * rng.uniform(0.5, 1))
                    top = round(column_top + index * pitch + rng.uniform(0, 30))
                    paste_ink(page, ink, top, left)
                    left += ink.shape[1] + round(240 * rng.uniform(0.1, 0.3))
                    text += label
                numbers.append(text)
        return rotate_page(page, rng.normal(0, 2)), "\n".join(map(" ".join, rows))

    def generate_file_cases(
        self,
        generate: ImageGenerator,
        count: int,
        gaps: tuple[float, float] | None = None,
        signs: str = "",
    ) -> Iterator[Case]:
        """Yield `count` decoded images from `generate`: digits, or numbers if `gaps` is given."""
        for n in range(count):
            ink, text = self.sample_number(gaps, signs) if gaps else self.sample_digit(n % 3)
            yield read_image(generate(ink, self.rng), WORKING_SIDE), text

    def generate_comb_fields(self, generate: ImageGenerator, count: int) -> Iterator[Case]:
        """Yield fields of 3 to 8 digits, with up to 2 empty cells before them and 5 after."""
        self.rng = np.random.default_rng(self.seed)  # The same fields, whatever ran before.
        for index in range(count):
            inks, labels = zip(
                *(self.sample_digit(index % 3) for _ in range(self.rng.integers(3, 9))), strict=True
            )
            before, after = self.rng.choice([0, 0, 1, 2]), self.rng.integers(6)
            ink = draw_comb_field([*[None] * before, *inks, *[None] * after], self.rng)
            yield read_image(generate(ink, self.rng), WORKING_SIDE), "".join(labels)

    def generate_pages(self, sample_page: Callable[[], Case], count: int) -> Iterator[Case]:
        """Yield `count` synthetic phone photos of pages from `sample_page`."""
        self.rng = np.random.default_rng(self.seed)
        for _ in range(count):
            ink, text = sample_page()
            yield read_image(generate_phone_photo(ink, self.rng, long_side=800)), text
