"""The main flows behind nginx with two replicas, and behind a mock of Community Cloud."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from core import read_image
from tests.support import driving
from tests.support.driving import (
    click_control,
    expect_prediction,
    fill_field,
    locate_by_key,
    switch_page,
    visit_url,
)
from tests.support.helpers import TINY_RECIPE, draw_characters, encode_image
from tests.support.lessons import QUESTIONS

STEP = next(step for step in QUESTIONS.values() if step.view.page == "shapes")
# It frames the app, strips the prefix /~/+/, and passes no cookie and no Authorization header.
COMMUNITY_CLOUD = """server {
    listen 127.0.0.1:FRONT_PORT;
    location = / {
        default_type text/html;
        return 200 '<body style="margin:0"><iframe src="/~/+/" style="width:100vw;height:99vh">';
    }
    location /~/+/ {
        proxy_pass http://127.0.0.1:APP_PORT/;
        proxy_http_version 1.1;
        proxy_set_header Host $http_host;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection $http_connection;
        proxy_set_header Cookie "";
        proxy_set_header Authorization "";
        proxy_hide_header Set-Cookie;
    }
}"""


class FramedPage:
    """A page's first frame, with the page's own mouse, keyboard and events."""

    def __init__(self, page):
        self._page, self._frame = page, page.frames[1]

    def __getattr__(self, name):
        return getattr(self._frame if hasattr(self._frame, name) else self._page, name)


@pytest.fixture
def start_nginx(program_checker, serve, tmp_path):
    """Return a function that starts nginx with a site configuration, substituting FRONT_PORT."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    program_checker(nginx, "nginx")

    def start_site(site):
        port, configuration = driving.find_free_port(), tmp_path / "nginx.conf"
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        directories = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
        configuration.write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ "
            f"{directories} log_format upstream $upstream_addr; "
            f"access_log {tmp_path}/access.log upstream; {site.replace('FRONT_PORT', str(port))} }}"
        )
        return serve((nginx, "-e", "stderr", "-c", str(configuration)), port=port).url

    return start_site


def get_port(server):
    return server.url.rpartition(":")[2]


def run_main_flows(page, url):
    visit_url(page, f"{url}/train?recipe={TINY_RECIPE.to_link()}")
    page.get_by_label("Epochs", exact=True).fill("2")  # Without Enter.
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished")
    page.wait_for_function("document.querySelector('.js-plotly-plot')?.data[0].x.at(-1) === 2")

    switch_page(page, "Filters")
    driving.upload_file(page, "a.png", encode_image(draw_characters(size=(50, 40))))
    fill_field(page, "Stride", 2)
    expect(page.get_by_text("Result 19×24")).to_be_visible()
    assert driving.get_query_params(page)["stride"] == "2"
    page.get_by_role("button", name="Share").click()
    public_url = f"{url.removesuffix('/~/+')}/filters?picture=Your+upload&stride=2"
    expect(page.locator(".share-dialog [name=link]")).to_have_value(public_url)
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator(".share-dialog output")).to_have_text("Copied.")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        click_control(page, "Download at full size")
    assert read_image(download.value.path()).shape[:2] == (19, 24)

    switch_page(page, "Draw")
    driving.draw_strokes(page, driving.SEVEN)
    expect_prediction(page, "7")

    switch_page(page, "Playground")
    expect(page.locator(".epoch")).to_have_text(re.compile("[1-9]"))


def run_poll(presenter, learner, url):
    visit_url(presenter, f"{url}/{STEP.url}&presenter=sesame")
    click_control(presenter, "Bring everyone here")
    locate_by_key(learner, f"choice-{STEP.id}-0").locator("button").click()
    expect(locate_by_key(presenter, "votes")).to_contain_text("1 of 1 have voted")


@pytest.mark.slow
def test_main_flows_succeed_on_two_replicas_behind_nginx_prefix(
    new_page, serve, start_nginx, tmp_path
):
    site = (driving.ROOT / "deploy/nginx.conf").read_text().replace("8080", "127.0.0.1:FRONT_PORT")
    for default_port in "8501", "8502":
        command = *driving.SHARED_SERVER, "--server.baseUrlPath=lab"
        site = site.replace(
            f":{default_port};", f":{get_port(serve(command, presenter_key='sesame'))};"
        )
    url, learner, presenter = f"{start_nginx(site)}/lab", new_page(), new_page()

    cookie_values = {}  # A cookie's value for each replica.
    for cookie_value in range(30):
        learner.request.get(
            f"{url}/_stcore/health", headers={"Cookie": f"digit_lab_seat={cookie_value}"}
        )
        cookie_values[(tmp_path / "access.log").read_text().split()[-1]] = str(cookie_value)
    for page, cookie_value in zip((learner, presenter), cookie_values.values(), strict=True):
        cookie = {
            "name": "digit_lab_seat",
            "value": cookie_value,
            "domain": "localhost",
            "path": "/lab/",
        }
        page.context.add_cookies([cookie])

    run_main_flows(learner, url)
    run_poll(presenter, learner, url)


@pytest.mark.slow
def test_main_flows_succeed_behind_nginx_mock_of_community_cloud(
    new_page, serve, start_nginx, tmp_path
):
    secrets = tmp_path / "secrets.toml"
    secrets.write_text('DIGIT_LAB_PRESENTER_KEY = "sesame"')  # Settings arrive as secrets there.
    server = serve(
        (*driving.SHARED_SERVER, "--runner.fastReruns=true", f"--secrets.files={secrets}")
    )
    url = start_nginx(COMMUNITY_CLOUD.replace("APP_PORT", get_port(server)))
    pages = new_page(), new_page()
    for page in pages:
        page.goto(url)
    learner, presenter = map(FramedPage, pages)

    run_main_flows(learner, f"{url}/~/+")
    run_poll(presenter, learner, f"{url}/~/+")
