"""Make the README's animation from the running dashboard: python -m scripts.readme_picture"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page

from core.teaching.demo_animation import sample_digit_stroke
from tests.support import driving

POINTS_PER_FRAME = 5
WRITING_MS, HOVER_MS = 130, 1700
# Returns the page coordinates of the centre of a tile. Column 0 is the input.
TILE_CENTRE_SCRIPT = """(root, [column, slot]) => {
    const {x, y, width, height} = root.view.columns.at(column).tiles[slot];
    const corner = root.getBoundingClientRect();
    return [corner.x + x + width / 2, corner.y + y + height / 2];
}"""
HOVERED_TILES = (2, 2), (3, 5), (5, 3), (-2, 3)


def capture_frame(page: Page, milliseconds: int) -> tuple[Image.Image, int]:
    """Return a screenshot of `page`, paired with its duration in the animation."""
    return Image.open(BytesIO(page.screenshot())).convert("RGB"), milliseconds


def record_frames(page: Page) -> list[tuple[Image.Image, int]]:
    """Draw a 3, hover over several units, and return the frames with their durations."""
    canvas, view = page.locator("canvas.upper-canvas"), driving.locate_by_key(page, "network")
    canvas.wait_for()
    box = canvas.bounding_box()
    assert box
    points = (sample_digit_stroke("3") * box["width"] + (box["x"], box["y"])).tolist()
    frames = []
    page.mouse.move(*points[0])
    page.mouse.down()
    for number, point in enumerate(points, start=1):
        page.mouse.move(*point)
        if number % POINTS_PER_FRAME == 0:
            driving.wait_for_rerun(page)
            frames.append(capture_frame(page, WRITING_MS))
    page.mouse.up()
    view.locator(".card:not(.waiting) .result").first.wait_for()
    complete_frame = capture_frame(page, HOVER_MS)
    frames.append(complete_frame)
    for unit in HOVERED_TILES:
        page.mouse.move(*view.locator(".root").evaluate(TILE_CENTRE_SCRIPT, unit))
        frames.append(capture_frame(page, HOVER_MS))
    return [complete_frame, *frames]  # A viewer that does not animate shows the first frame.


def main() -> None:
    with (
        TemporaryDirectory() as directory,
        driving.run_server(Path(directory), shared=False) as server,
        driving.launch_browser() as browser,
    ):
        page = browser.new_page(viewport={"width": 1440, "height": 810}, color_scheme="dark")
        driving.visit_url(page, server.url)
        (first, *others), durations = zip(*record_frames(page), strict=True)
    target = driving.ROOT / "docs" / "network.webp"
    first.save(target, save_all=True, append_images=others, duration=list(durations), quality=70)


if __name__ == "__main__":
    main()
