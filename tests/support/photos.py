"""Synthesise difficult images of known digits: phone photos, paint files, forms and cheques."""

from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from core.common.arrays import Array
from core.images.image_files import read_image
from core.images.ink.digit import crop_to_ink
from core.images.resize import resize_image
from tests.support.random_networks import choose_option
from tests.support.strokes import rasterise_scaled_strokes

INK_COLOURS = [
    (20, 20, 25),
    (25, 45, 150),
    (185, 30, 35),
    (20, 110, 60),
    (125, 125, 130),
    (150, 150, 150),
]
BACKGROUND_COLOURS = [
    (250, 250, 248),
    (240, 232, 210),
    (195, 195, 195),
    (250, 240, 150),
    (220, 228, 240),
]


def position_ink(
    ink: Array, shape: tuple[int, int], fraction: float, rng: np.random.Generator
) -> Array:
    """Paste `ink` at a random position in `shape`, scaled to `fraction` of the height or width."""
    scale = fraction * min(shape[0] / ink.shape[0], shape[1] / ink.shape[1])
    height, width = (max(round(side * scale), 1) for side in ink.shape)
    canvas = np.zeros(shape, np.float32)
    top, left = (
        round(rng.uniform(0.3, 0.7) * (a - b)) for a, b in zip(shape, (height, width), strict=True)
    )
    resized = Image.fromarray(ink.astype(np.float32)).resize(
        (width, height), Image.Resampling.BILINEAR
    )
    canvas[top : top + height, left : left + width] = np.asarray(resized)
    return canvas


def generate_smooth_noise(shape: tuple[int, int], cells: int, rng: np.random.Generator) -> Array:
    """Return smooth noise from about 0 to 1, upsampled from a `cells`×`cells` grid."""
    coarse = Image.fromarray(rng.random((cells, cells), np.float32))
    return np.asarray(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))


def encode_image(pixels: Array, file_format: str, quality: int = 85) -> bytes:
    """Clip `pixels` to uint8 and encode them in `file_format`."""
    file = BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, file_format, quality=quality)
    return file.getvalue()


def generate_ruled_lines(shape: tuple[int, int], is_grid: bool, rng: np.random.Generator) -> Array:
    """Return a mask of slightly tilted ruled lines, or of a grid if `is_grid`."""
    image = Image.new("L", shape[::-1])
    canvas, side = ImageDraw.Draw(image), max(shape)
    pitch, tilt = side * rng.uniform(0.05, 0.16), rng.normal(0, 0.04) * side
    width = max(round(side * rng.uniform(0.001, 0.004)), 1)
    for offset in np.arange(-side * rng.uniform(0.2, 0.4), 1.3 * side, pitch):
        canvas.line([0, offset, side, offset + tilt * (1 + 0.3 * offset / side)], 255, width)
        if is_grid:
            canvas.line([offset, 0, offset - tilt, side], 255, width)
    return np.asarray(image, np.float32) / 255


def generate_phone_photo(
    ink: Array, rng: np.random.Generator, long_side: int | None = None
) -> bytes:
    """Return a JPEG of `ink` on paper, with random ruling, shadows, blur and noise."""
    side = long_side or int(rng.uniform(400, 1400))
    shape = choose_option(rng, [(side * 3 // 4, side), (side, side * 3 // 4)])
    is_wide = ink.shape[1] > 1.5 * ink.shape[0]
    ink = position_ink(
        ink, shape, rng.uniform(0.55, 0.7) if is_wide else rng.uniform(0.15, 0.6), rng
    )
    # Uneven pen pressure.
    ink = ink * (1 - rng.uniform(0, 0.4) * generate_smooth_noise(shape, 60, rng))
    colours = choose_option(rng, BACKGROUND_COLOURS), choose_option(rng, INK_COLOURS)
    if rng.random() < 0.1:
        colours = (35, 50, 45), (225, 225, 220)  # Chalk.
    background, foreground = (np.array(colour, np.float32) for colour in colours)
    pixels = np.broadcast_to(background, (*shape, 3)).copy()
    if rng.random() < 0.45 and background.max() > 100:
        lines = generate_ruled_lines(shape, rng.random() < 0.5, rng)[..., None] * rng.uniform(
            0.3, 0.8
        )
        pixels += lines * (np.array([110, 150, 205]) - pixels)
    specks = rng.random(shape) < rng.uniform(0, 12) / ink.size
    ink = np.maximum(ink, 0.8 * ndimage.maximum_filter(specks, max(side // 250, 2)))
    pixels += ink[..., None] * (foreground - pixels)

    rows, columns = np.indices(shape, np.float32) / np.reshape(shape, (2, 1, 1)).astype(np.float32)
    if rng.random() < 0.35 and background.max() > 100:  # The table shows beyond one to four edges.
        table = np.array(
            choose_option(rng, [(60, 40, 25), (130, 90, 55), (30, 30, 32), (150, 150, 155)])
        )
        edges = [(rows, columns), (columns, rows), (1 - rows, columns), (1 - columns, rows)]
        for depth, position in edges[: rng.integers(1, 5)]:
            is_table = depth < rng.uniform(0.01, 0.07) + rng.normal(0, 0.03) * (position - 0.5)
            pixels[is_table] = table * (
                0.85 + 0.3 * generate_smooth_noise(shape, 40, rng)[is_table][:, None]
            )
    illumination = rng.uniform(0.7, 1) * (
        1 - rng.uniform(0, 0.35) * generate_smooth_noise(shape, 3, rng)
    )
    if rng.random() < 0.4:  # The shadow of a hand or of the phone.
        distance = np.cos(angle := rng.uniform(0, 7)) * (rows - 0.5) + np.sin(angle) * (
            columns - 0.5
        )
        edge = np.tanh((distance - rng.uniform(-0.2, 0.4)) / rng.uniform(0.005, 0.08))
        illumination = illumination * (1 - rng.uniform(0.15, 0.45) * (edge + 1) / 2)
    blur = rng.uniform(0.4, 1.1)
    pixels = ndimage.gaussian_filter(pixels * illumination[..., None], (blur, blur, 0))
    pixels += rng.standard_normal((*shape, 1), np.float32) * rng.uniform(1, 4)
    return encode_image(pixels, "JPEG", int(rng.uniform(60, 95)))


def generate_paint_file(ink: Array, rng: np.random.Generator) -> bytes:
    """Encode `ink` as a synthetic digital drawing with random colours, format and transparency."""
    shape = int(rng.uniform(100, 700)), int(rng.uniform(100, 900))
    ink = position_ink(ink, shape, rng.uniform(0.3, 0.98), rng)[..., None]
    if rng.random() < 0.5:
        ink = ink > 0.3 * ink.max()  # No smoothing.
    black, white = (0, 0, 0), (255, 255, 255)
    pairs = [(white, black), (black, white), (white, (237, 28, 36)), (white, (250, 220, 0))]
    background, foreground = map(
        np.array, choose_option(rng, [*pairs, ((40, 60, 200), white), ((150, 220, 240), black)])
    )
    if rng.random() < 0.25:
        return encode_image(np.dstack([np.broadcast_to(foreground, (*shape, 3)), 255 * ink]), "PNG")
    return encode_image(
        background + ink * (foreground - background),
        choose_option(rng, ["PNG", "BMP", "JPEG", "GIF"]),
    )


def generate_form_scan(ink: Array, rng: np.random.Generator) -> bytes:
    """Return a greyscale or binary PNG of `ink` in a form field, sometimes with its printed box."""
    height = int(rng.uniform(60, 200))
    shape = height, int(height * max(rng.uniform(0.8, 1.1), ink.shape[1] / ink.shape[0]))
    ink = position_ink(ink, shape, rng.uniform(0.4, 0.75), rng)
    if rng.random() < 0.3:
        inset = int(rng.uniform(0, 0.04) * height)
        frame = ink[inset : shape[0] - inset, inset : shape[1] - inset]
        frame[:2] = frame[-2:] = frame[:, :2] = frame[:, -2:] = 0.9
    if rng.random() < 0.4:
        return encode_image(255 * (ink < 0.3 * ink.max()), "PNG")
    return encode_image(
        rng.uniform(235, 255) - rng.uniform(150, 235) * ink + rng.normal(0, 2, shape), "PNG"
    )


def generate_close_crop(ink: Array, rng: np.random.Generator) -> bytes:
    """Return a JPEG of `ink` with little or no margin, often at a very low resolution."""
    height = round(np.exp(rng.uniform(np.log(20), np.log(300))))
    width = height * max(ink.shape[1] / ink.shape[0], choose_option(rng, [0, 0.75, 1]))
    shape = height, max(round(width), 3)
    ink = position_ink(ink, shape, choose_option(rng, [1, 0.95, 0.85, 0.7]), rng)
    background, foreground = (
        np.array(choose_option(rng, colours)) for colours in (BACKGROUND_COLOURS, INK_COLOURS)
    )
    pixels = background + (ink / ink.max())[..., None] * (foreground - background)
    pixels *= (rng.uniform(0.7, 1) - 0.15 * generate_smooth_noise(shape, 2, rng))[..., None]
    pixels += rng.normal(0, rng.uniform(0, 5), (*shape, 1))
    return encode_image(255 - pixels if rng.random() < 0.2 else pixels, "JPEG")


def generate_cheque(ink: Array, rng: np.random.Generator) -> bytes:
    """Return a small grey JPEG of an amount field: slanted `ink` over waves, a line and noise."""
    slant, (ink_height, ink_width) = rng.uniform(-0.1, 0.4), ink.shape
    ink = np.pad(ink, ((0, 0), (ink_height // 2, ink_height // 2)))
    ink = crop_to_ink(
        ndimage.affine_transform(ink, [[1, 0], [slant, 1]], (0, -slant * ink_height / 2), order=1)
    )
    height = int(rng.uniform(36, 70))
    shape = height, int(height * (ink_width / ink_height + rng.uniform(0, 1.5)))
    ink = position_ink(ink, shape, rng.uniform(0.55, 0.95), rng)
    y, x = np.indices(shape)
    waves = np.sin((y + rng.normal(0, 0.7) * x + 4 * np.sin(x / 9)) / rng.uniform(0.5, 1.3))
    background = (
        1 - rng.uniform(0, 0.22) * waves.clip(min=0) - 0.1 * generate_smooth_noise(shape, 8, rng)
    )
    if rng.random() < 0.5:
        background[int(height * rng.uniform(0.75, 0.95)) :][:2] *= rng.uniform(0.3, 0.8)
    pixels = rng.uniform(170, 245) * background * (1 - rng.uniform(0.55, 0.9) * ink / ink.max())
    return encode_image(pixels + rng.normal(0, rng.uniform(1, 7), shape), "JPEG", 75)


def draw_comb_field(cells: list[Array | None], rng: np.random.Generator) -> Array:
    """Return the ink of a slightly rotated comb field. `cells` has each digit's ink, or None."""
    height, margin = 100, 30
    pitch, line_width = round(height * rng.uniform(0.7, 1.1)), choose_option(rng, [2, 3, 4, 5, 7])
    tick_height = round(height * choose_option(rng, [0.2, 0.3, 0.5, 0.7, 1, 1]))
    frame = choose_option(rng, ["none", "baseline", "baseline", "box"])
    image = Image.new("F", (len(cells) * pitch + 2 * margin, height + 2 * margin))
    canvas, intensity = ImageDraw.Draw(image), choose_option(rng, [1, 1, rng.uniform(0.4, 1)])
    right, bottom = image.width - margin, image.height - margin
    for x in range(margin, right + 1, pitch):
        canvas.line([x, bottom - tick_height, x, bottom], intensity, line_width)
    if frame != "none":
        corners = [(margin, margin), (margin, bottom), (right, bottom), (right, margin)]
        canvas.line(
            [*corners, corners[0]] if frame == "box" else corners[1:3], intensity, line_width
        )

    page, size, jitter = (
        np.array(image),
        rng.uniform(0.55, 0.85),
        choose_option(rng, [0.04, 0.08, 0.14]),
    )
    for index, ink in enumerate(cells):
        if ink is not None:
            rows = round(height * size * rng.uniform(0.9, 1.1))
            columns = round(np.clip(rows * ink.shape[1] / ink.shape[0], 2, 0.85 * pitch))
            centre = margin + pitch * (index + 0.5 + np.clip(rng.normal(0, jitter), -0.25, 0.25))
            top = bottom - rows - round((height - rows) * rng.uniform(0.1, 0.6))
            region = page[top:, round(centre - columns / 2) :][:rows, :columns]
            resized = Image.fromarray(ink.astype(np.float32)).resize((columns, rows))
            np.maximum(region, np.asarray(resized).clip(0, 1), out=region)
    angle = choose_option(rng, [0, rng.normal(0, 0.5), rng.normal(0, 2)])
    rotated = Image.fromarray(page).rotate(angle, Image.Resampling.BILINEAR, expand=True)
    return np.pad(crop_to_ink(np.asarray(rotated)), 8)


def generate_note_on_table(ink: Array, rng: np.random.Generator) -> bytes:
    """Return a JPEG of `ink` on a small, tilted sheet of paper on a textured surface."""
    texture = resize_image(
        getattr(data, choose_option(rng, ["brick", "grass", "gravel"]))(), (900, 1200, 1)
    )
    tint = np.array(
        choose_option(rng, [(150, 105, 65), (70, 50, 35), (120, 120, 125), (185, 150, 110)])
    )
    table = Image.open(BytesIO(encode_image(tint * (0.7 + 0.6 * texture / 255), "BMP")))
    shape = int(rng.uniform(350, 650)), int(rng.uniform(350, 800))
    background, foreground = (
        np.array(choose_option(rng, BACKGROUND_COLOURS)),
        np.array(choose_option(rng, INK_COLOURS[:5])),
    )
    ink = position_ink(ink, shape, rng.uniform(0.3, 0.6), rng)[..., None]
    note = Image.open(
        BytesIO(encode_image(background + ink * (foreground - background), "BMP"))
    ).convert("RGBA")
    note = note.rotate(rng.normal(0, 5), Image.Resampling.BILINEAR, expand=True)
    table.paste(note, (int(rng.uniform(0, 350)), int(rng.uniform(0, 200))), note)
    illumination = 1 - 0.3 * generate_smooth_noise((900, 1200), 3, rng)[..., None]
    return encode_image(
        np.asarray(table) * illumination + rng.normal(0, 2, illumination.shape), "JPEG"
    )


@cache
def generate_large_photo() -> bytes:
    """Return a 12-megapixel JPEG of a 7, with enough noise for a realistic file size."""
    seven = rasterise_scaled_strokes(
        [np.array([[0, 0], [0.7, 0], [0.25, 1]])], 240, 10, np.array([20, 20])
    )
    rng = np.random.default_rng(3)
    pixels = read_image(generate_phone_photo(crop_to_ink(seven), rng, long_side=4032))
    return encode_image(pixels + rng.normal(0, 4, (*pixels.shape[:2], 1)), "JPEG", quality=90)


def generate_board_photo(ink: Array, rng: np.random.Generator) -> bytes:
    """Return a JPEG of `ink` in faint red marker on a grey board, with a camera's timestamp."""
    shape = 480, 640
    ink = position_ink(ink, shape, rng.uniform(0.25, 0.5), rng)[..., None]
    absorption = rng.uniform(0.1, 0.3) * np.array([0.1, 1, 0.9])
    illumination = 1 - 0.15 * generate_smooth_noise(shape, 3, rng)[..., None]
    pixels = rng.uniform(100, 175) * illumination * (1 - ink * absorption)
    image = Image.fromarray(pixels.astype(np.uint8))
    ImageDraw.Draw(image).text(
        (shape[1] * rng.uniform(0.85, 0.97), shape[0] * rng.uniform(0.85, 0.97)),
        "2019/06/14 15:32",
        choose_option(rng, ["white", "yellow", "orange"]),
        anchor="rs",
        font_size=rng.uniform(16, 32),
        stroke_width=int(rng.integers(2)),
    )
    return encode_image(np.asarray(image) + rng.normal(0, 1.5, (*shape, 1)), "JPEG")
