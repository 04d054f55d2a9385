"""Segmentation of ink from the background, for any colours and uneven illumination."""

from typing import NamedTuple

import numpy as np
import scipy
import skimage as ski
from PIL import Image

from ...common.arrays import Array
from ..resize import convert_to_grey
from .border_artefacts import find_artefact_mask
from .page_detection import crop_margins, isolate_page, measure_uniform_background
from .ruled_lines import remove_ruled_lines

MAX_DIGIT_SIDE = 48  # An image up to this size is one digit, with no background to clean.
THUMBNAIL_SIDE = 400  # The background varies slowly, so it is estimated at about this size.
MIN_INK_DARKNESS = 0.06


class Ink(NamedTuple):
    """The segmentation's layers. Each is (H, W) float32, and 0 on a clean background."""

    darkness: Array  # Everything darker than the background, including ruled lines and noise.
    strokes: Array  # Only what is clearly writing, with its strongest at 1.
    denoised: Array  # The darkness without ruled lines and noise, but with border artefacts.

    @classmethod
    def from_drawing(cls, ink: Array) -> Ink:
        """Create an Ink from the rasterised drawing `ink`, without denoising."""
        return cls(ink, ink, ink)

    def erase_comb(self, is_print: Array, is_field: Array) -> Ink:
        """Erase the printed pixels in `is_print`, and re-extract the strokes within `is_field`.

        Handwriting may be much fainter than the print that set the stroke threshold.
        """
        darkness, strokes, denoised = (layer * ~is_print for layer in self)
        field_strokes = _extract_strokes(denoised * (is_field & (darkness > 0)))
        return Ink(darkness, np.maximum(strokes, field_strokes), denoised)


def find_ink(image: Array) -> Array:
    """Return an (H, W) float32 map of the ink intensity in `image`.

    It is 1 on the strongest ink, and 0 on background, shadows and ruled lines.
    """
    return segment_ink(image).strokes


def segment_ink(image: Array, *, inverted: bool = False) -> Ink:
    """Segment `image` into Ink layers. `inverted` swaps the detected ink and background."""
    if image.ndim == 3 and (image[::3, ::3, :1] == image[::3, ::3]).all():
        image = convert_to_grey(image)
    if not inverted and (background := measure_uniform_background(image)):
        return _build_ink_layers((1 - image / np.float32(background)).clip(min=0))
    page, region = isolate_page(image)
    page = 255 - page if inverted else page
    layers = np.zeros((3, *image.shape[:2]), np.float32)
    layers[:, *region] = _build_ink_layers(_compute_darkness(np.atleast_3d(page)))
    return Ink(*layers)


def _build_ink_layers(darkness: Array) -> Ink:
    """Build the Ink layers by removing noise, border artefacts and ruled lines from `darkness`."""
    if max(darkness.shape) > MAX_DIGIT_SIDE:
        denoised = _subtract_noise_floor(darkness)
        page_mask = ~find_artefact_mask(denoised)
        unruled = remove_ruled_lines(denoised * page_mask)
        return Ink(
            darkness * page_mask, _extract_strokes(unruled), np.where(page_mask, unruled, denoised)
        )
    if np.mean(darkness > 0) > 0.6:
        denoised = _subtract_noise_floor(darkness)
        return Ink(darkness, _extract_strokes(denoised, threshold_fraction=0.3), denoised)
    # Already clean, so its soft edges are kept as they are.
    strokes = darkness / darkness.max() if darkness.max() > MIN_INK_DARKNESS else 0 * darkness
    return Ink(darkness, strokes, darkness)


def _compute_darkness(pixels: Array) -> Array:
    """Return the fraction of the background's brightness that each pixel absorbs."""
    height, width, channels = pixels.shape
    step = max(round(max(height, width) / THUMBNAIL_SIDE), 1)
    image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
    thumbnail = np.atleast_3d(np.asarray(image.reduce(step)))
    window = _estimate_window_size(thumbnail.min(axis=2))
    # Morphological closing removes dark features narrower than the window, and keeps shadows.
    background = scipy.ndimage.grey_closing(thumbnail, (window, window, 1))
    brightness = background.max(axis=2)
    is_page = scipy.ndimage.minimum_filter(_compute_page_mask(background, brightness), 5)
    gain = is_page / np.maximum(brightness, np.float32(40))

    def upsample_grid(values: Array) -> Array:
        box = 0, 0, width / step, height / step
        return np.asarray(
            Image.fromarray(values).resize((width, height), Image.Resampling.BILINEAR, box)
        )

    # At a sharp edge of a shadow or a sheet, the darker side counts, so that the edge is not ink.
    if step > 1:
        background = scipy.ndimage.grey_erosion(background, (3, 3, 1))
    channel_losses = [
        upsample_grid(background[..., c]).astype(np.int16) - pixels[..., c] for c in range(channels)
    ]
    # The colour that loses most counts double, so that yellow ink shows.
    loss = (
        channel_losses[0]
        if channels == 1
        else (np.maximum.reduce(channel_losses) + sum(channel_losses)) >> 2
    )
    return loss.clip(min=0) * upsample_grid(gain)


def _compute_page_mask(background: Array, brightness: Array) -> Array:
    """Return a mask of the page that excludes a dark surface around it.

    Hue distinguishes that surface from a shadow, which is as dark but has the page's hue.
    """
    lit_brightness = np.percentile(brightness[::4, ::4], 95)
    is_page: Array = brightness > 0.4 * lit_brightness
    is_dim = ~is_page & (brightness > 0.22 * lit_brightness)
    if is_dim.any():
        hues = background / np.maximum(brightness, np.float32(1))[..., None]
        is_page |= is_dim & (np.abs(hues - hues[is_page].mean(axis=0)).max(axis=2) < 0.12)
    return is_page


def _estimate_window_size(grey: Array) -> int:
    """Return a closing window size that is wider than any stroke.

    Strokes have sharp edges and shadows do not, so this is twice the narrowest window that
    captures most of the image's sharpest edges.
    """
    if max(grey.shape) <= MAX_DIGIT_SIDE:
        return int(0.6 * max(grey.shape)) | 1
    side = max(grey.shape)
    grey = grey[::2, ::2] if min(grey.shape) > 160 else grey

    def measure_sharpness(window: int) -> float:
        """Return the edge energy of the black top-hat transform of `grey` with size `window`."""
        residual = crop_margins(scipy.ndimage.grey_closing(grey, window) - grey).astype(np.float32)
        return float(sum(np.square(np.square(np.diff(residual, axis=a))).sum() for a in (0, 1)))

    fractions = 1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3
    scores = [measure_sharpness(int(fraction * max(grey.shape)) | 1) for fraction in fractions]
    fraction = next(
        s for s, score in zip(fractions, scores, strict=True) if score >= 0.95 * max(scores)
    )
    return max(int(2 * fraction * side) | 1, 7)


def _subtract_noise_floor(darkness: Array) -> Array:
    """Subtract the level of texture and sensor noise, estimated from the typical pixel."""
    sample = darkness[::3, ::3]
    sample = sample[sample > 0] if np.mean(sample > 0) > 0.5 else sample
    if np.median(sample) > darkness.max() / 2:  # In a bold, close crop, most pixels are ink.
        return darkness
    low, typical = np.percentile(sample, [15, 45])
    if typical == 0:
        return darkness
    return (darkness - np.float32(typical + min(3 * (typical - low), 0.15))).clip(min=0)


def _extract_strokes(darkness: Array, threshold_fraction: float = 0.22) -> Array:
    """Apply hysteresis thresholding: keep strong ink, and the fainter ink connected to it."""
    smooth = scipy.ndimage.uniform_filter(darkness, 3)
    foreground = darkness[smooth > max(0.25 * smooth.max(), MIN_INK_DARKNESS / 3)]
    strength = np.percentile(foreground, 80) if foreground.size else 0
    if strength < MIN_INK_DARKNESS:
        return np.zeros_like(darkness)
    is_foreground = darkness > threshold_fraction * strength
    components, strokes = ski.measure.label(is_foreground), np.zeros_like(darkness)
    is_ink = np.zeros(components.max() + 1, bool)
    is_ink[components[darkness > 2 * threshold_fraction * strength]] = True
    # Nearly all of a page is background, so only the pixels above the threshold are processed.
    ink_values = darkness[is_foreground] * is_ink[components[is_foreground]]
    strokes[is_foreground] = (ink_values / np.float32(strength)).clip(max=1)
    return strokes
