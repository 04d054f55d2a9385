"""Install the wheel in a fresh environment outside the checkout, and use it there.

Usage: python -m scripts.check_wheel [WHAT to install instead, such as git+file://...]
"""

import json
import subprocess
import sys
import venv
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from core.data.mnist import load_mnist
from core.images.display import encode_image
from tests.support import driving


def build_wheel(directory: Path) -> Path:
    """Build the wheel in `directory`. Exit if it has a top-level name other than digit_lab*."""
    command = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--outdir",
        str(directory),
        str(driving.ROOT),
    ]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = directory.glob("*.whl")
    top_level_names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    if unexpected_names := {top for top in top_level_names if not top.startswith("digit_lab")}:
        sys.exit(f"The wheel would add {unexpected_names} at the top level.")
    return wheel


def main(directory: Path, requirement: str | None = None) -> None:
    venv.create(directory / "env")
    bin_directory = directory / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        str(bin_directory / "python"),
        "install",
        "--quiet",
    ]
    subprocess.run([*pip, "--no-compile", requirement or str(build_wheel(directory))], check=True)
    command = str(bin_directory / "digit-lab")

    (directory / "seven.png").write_bytes(encode_image(load_mnist().test.images[0]))
    output = subprocess.check_output([command, "classify", "seven.png"], cwd=directory)
    if json.loads(output)["rows"] != ["7"]:
        sys.exit(f"The installed classify answered {output!r}.")
    with (
        driving.run_server(
            directory / "saved", [command, "--port={port}"], cwd=directory
        ) as server,
        driving.launch_browser() as browser,
    ):
        page = browser.new_page()
        driving.visit_url(page, f"{server.url}/train?recipe=quick-mlp")
        driving.click_control(page, "Start training")
        expect(driving.locate_by_key(page, "run-status")).to_contain_text(
            "Finished", timeout=120_000
        )
        expect(page.locator(".js-plotly-plot")).to_have_count(1)
        expect(page.get_by_test_id("stException")).to_have_count(0)
    print("Installed, it classifies, opens the dashboard and trains.")


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        main(Path(temporary), *sys.argv[1:])
