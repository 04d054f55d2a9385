"""Photos from the visitor. They stay in this tab's memory, and survive a page switch."""

import secrets
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

import streamlit as st

from core.common.arrays import Array
from core.common.limits import limits
from core.images.image_files import read_image
from core.images.memory import estimate_photo_bytes

from ..server.services import get_services
from ..session import live
from ..session.tasks import run_task
from ..session.text import render_captured_error
from ..session.undo import render_confirmation
from .files import Files, render_uploader


@dataclass(eq=False)
class Photo:
    """An uploaded image file, and its pixels at the size that was last asked for."""

    name: str  # Without its suffix.
    content: bytes
    longest_side: int
    pixels: Array
    # What cached results are keyed by. Holding the photo itself would keep its memory reserved.
    id: str = field(default_factory=secrets.token_hex)


def render_photo_input(
    name: str,
    is_camera: bool,
    longest_side: int,
    on_new: Callable[[], None] | None = None,
    label: str = "Upload an image",
) -> Photo | None:
    """Render an uploader or a camera input, and return the last successfully decoded photo."""
    state, key = live.get_tab().state, f"{name}-{'camera' if is_camera else 'file'}"
    tasks = get_services().tasks

    def decode_photo(files: Files) -> Photo:
        content = files[0].read()
        photo = Photo(
            PurePath(files[0].name).stem, content, longest_side, read_image(content, longest_side)
        )
        weakref.finalize(photo, tasks.reserve_memory(len(content) + photo.pixels.nbytes).release)
        return photo

    def store_photo(photo: Photo) -> None:
        state[key] = photo
        if on_new:
            on_new()

    render_uploader(
        "Take a photo" if is_camera else label,
        key,
        decode_photo,
        store_photo,
        error_scope=name,
        max_file_mb=limits.picture_mb,
        estimate_memory=partial(estimate_image_memory, longest_side=longest_side),
        hint="It is never saved on the server.",
        error_note="The previous image stays." if key in state else "",
        is_private=True,
        is_camera=is_camera,
    )
    render_captured_error(name)
    photo: Photo | None = state.get(key)
    with st.empty():
        if photo:
            render_confirmation(
                "Remove your image",
                "Digit Lab keeps no copy of it.",
                "Remove it",
                f"remove-{key}",
                partial(state.pop, key, None),
            )
    if photo and photo.longest_side != longest_side:
        resize = partial(read_image, photo.content, longest_side)
        memory_bytes = estimate_photo_bytes(photo.content, longest_side)
        photo.pixels = run_task(
            f"{key}-resize", (photo.id, longest_side), resize, "Resizing", memory_bytes
        )
        photo.longest_side = longest_side
        live.get_tab().untrack_task(f"{key}-resize")
    return photo


def estimate_image_memory(files: Files, longest_side: int) -> int:
    """Return the peak bytes for decoding `files` one at a time."""
    return max(file.size + estimate_photo_bytes(file.read(), longest_side) for file in files)
