"""Open the app in an iframe of another origin, and measure how it fits."""

from playwright.sync_api import Frame, Page

FRAME_SIZES = (400, 400), (800, 450), (400, 800), (1280, 720), (1920, 1080)
HOST_MARKUP = """<body style="margin:0">
<iframe src="{}" style="display:block;width:100vw;height:100vh;border:0"></iframe>"""
# It resolves once the height of the content has been constant for ten animation frames.
MEASURE_SCRIPT = """async () => {
    const main = document.querySelector(".stMain");
    const content = main.querySelector(".stMainBlockContainer");
    for (let stableCount = 0, height = 0; stableCount < 10; height = content.offsetHeight) {
        await new Promise(requestAnimationFrame);
        stableCount = height === content.offsetHeight ? stableCount + 1 : 0;
    }
    return {
        overflow: Math.max(main.scrollHeight - innerHeight, main.scrollWidth - innerWidth),
        fill: content.offsetHeight / innerHeight,
        fontPixels: parseFloat(getComputedStyle(document.documentElement).fontSize),
    };
}"""


def open_in_frame(page: Page, url: str, host_url: str) -> Frame:
    """Open `url` in an iframe that fills a document of the server at `host_url`."""
    page.goto(f"{host_url}/_stcore/health")
    page.set_content(HOST_MARKUP.format(url))
    wait_for_embedded_page(page.frames[1])
    return page.frames[1]


def wait_for_embedded_page(frame: Frame) -> None:
    frame.locator("html[data-is-laid-out] .full-page-link").wait_for(timeout=120_000)
    frame.locator("html:not([data-is-batching]) [data-test-script-state=notRunning]").wait_for()


def measure_fit(frame: Frame, size: tuple[int, int]) -> dict[str, float]:
    """Resize `frame`. Return its overflow in pixels, the fraction it fills, and its font size."""
    frame.page.set_viewport_size({"width": size[0], "height": size[1]})
    frame.wait_for_function(f"innerWidth === {size[0]} && innerHeight === {size[1]}")
    measurements: dict[str, float] = frame.evaluate(MEASURE_SCRIPT)
    return measurements
