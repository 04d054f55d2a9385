"""End-to-end tests of homework: what a learner can read, and a class across a change of port."""

import json
from contextlib import suppress

import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

from core.common.limits import limits
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from core.workshop import presenters, recovery
from core.workshop.homework import submissions
from core.workshop.polls import Poll
from core.workshop.presenter import Presenter
from core.workshop.room_state import RevealLevel
from tests.support import driving
from tests.support.driving import (
    click_control,
    download_file,
    fill_field,
    locate_by_key,
    visit_url,
    wait_for_rerun,
)
from tests.support.homework import FORM, PAST, SECRETS, get_cells, parse_csv, write_lesson

NAME_LABEL = "Your name or student number"
PHONE = {"viewport": {"width": 390, "height": 844}}


@pytest.fixture
def settings(set_limits, tmp_path):
    """Return the server's settings, which this process shares."""
    values = {"presenter_key": "sesame", "workers": 1, "lessons_dir": tmp_path / "lessons"}
    set_limits(shared=True, **values)
    return values


class TrafficRecorder:
    """Records the WebSocket frames, API responses and downloads that `page` receives."""

    def __init__(self, page):
        self.page, self.api_headers, self.urls, self._chunks = page, {}, [], []
        page.on("websocket", lambda socket: socket.on("framereceived", self._record_frame))
        page.on("request", self._record_request)
        page.route("**/api/downloads/*", self._record_download)
        page.on("requestfinished", self._record_response)

    def find_texts(self, texts):
        """Return those of `texts` that the browser has received."""
        content = b"\n".join(self._chunks)
        return {text for text in texts if text.encode() in content}

    def _record_frame(self, payload):
        self._chunks.append(payload if isinstance(payload, bytes) else payload.encode())

    def _record_request(self, request):
        self.urls.append(request.url)
        if "/api/" in request.url:
            self.api_headers = {name: request.headers[name] for name in ("x-tab", "x-visitor")}

    def _record_download(self, route):
        response = route.fetch()
        self._chunks.append(response.body())
        route.fulfill(response=response)

    def _record_response(self, request):
        if "/api/calls/" in request.url or "/api/events" in request.url:
            with suppress(PlaywrightError):  # The page has navigated since.
                self._chunks.append(request.response().body())


def download_by_key(page, key):
    return download_file(locate_by_key(page, key).get_by_role("button"))


def submit_typed_answer(page, answer):
    locate_by_key(page, "strip").get_by_role("textbox").fill(answer)
    click_control(page, "Submit")


@pytest.mark.slow
def test_learner_receives_no_hidden_answer_and_no_other_learners_work(new_page, serve, settings):
    steps, other = write_lesson(limits.lessons_dir), Store.from_token("0" * 32)
    presenters.authorise_presenter("teacher", "sesame")
    assignment = Presenter("teacher").save_assignment(FORM, None)
    with CourseProgress.edit_file(other.directory) as progress:
        progress.record_answer(steps[2], "OTHER-ANSWER")
    submissions.set_name(other, "OTHER-NAME")
    other_code = recovery.get_or_create_code(other)
    private_texts = {"OTHER-ANSWER", "OTHER-NAME", other_code, other.directory.name}
    url, traffic = serve(**settings).url, TrafficRecorder(page := new_page())

    visit_url(page, f"{url}/shapes?lesson=faltung-1")
    click_control(page, "7×7")
    page.get_by_role("link", name="Continue").click()
    submit_typed_answer(page, "5")
    page.get_by_role("link", name="Give your name").click()
    fill_field(page, NAME_LABEL, "other-name")
    expect(page.get_by_text("2 of 4 done")).to_be_visible()
    Presenter("teacher").select_poll(poll := Poll.from_step(steps[1]))
    Presenter("teacher").reveal_poll(poll, RevealLevel.ANSWER)
    page.get_by_role("tab", name="Poll").click()
    expect(page.get_by_text("Your vote: 5")).to_be_visible()
    page.get_by_role("tab", name="You").click()
    assert "7×7" in download_by_key(page, "download-report").decode()

    def post_request(path, headers):
        return page.request.post(f"{url}/api/{path}", headers=headers, data=json.dumps("")).status

    assert post_request("downloads/download-class", traffic.api_headers) == 404
    assert post_request("calls/recover", traffic.api_headers | {"x-visitor": "0" * 32}) == 403
    for path in (
        f"homework/current/learners/{other.directory.name}.json",
        "app/static/homework/current/class.json",
        "assets/0/..%2Fcore/teaching/course/lessons/shapes.toml",
    ):
        assert not any(x in page.request.get(f"{url}/{path}").text() for x in ("OTHER", "answer ="))
    assert traffic.find_texts({*SECRETS, *private_texts, "Marks:", "Why not"}) == set()

    # The same recorder finds the answers once they may be shown.
    Presenter("teacher").save_assignment(FORM._replace(local_deadline=PAST), assignment.id)
    assert SECRETS[0] in download_by_key(page, "download-report").decode()
    assert traffic.find_texts({*SECRETS[:3], *private_texts}) == set(SECRETS[:3])


@pytest.mark.slow
def test_class_continues_after_restart_on_another_port(new_page, serve, settings):
    write_lesson(limits.lessons_dir)
    server, presenter = serve(**settings), new_page(timezone_id="Europe/Berlin")
    visit_url(presenter, f"{server.url}/room?presenter=sesame&show=Homework")
    click_control(presenter, "New assignment")
    presenter.get_by_label("Title").fill(FORM.title)
    presenter.get_by_role("combobox", name="Lessons").fill("Faltung")
    presenter.get_by_role("option", name="Faltung <b>& Schrittweite</b>").click()
    presenter.keyboard.press("Escape")
    click_control(presenter, "Save")
    expect(presenter.get_by_text("59 (Europe/Berlin), in")).to_be_visible()

    ada, bob, namesake = learner_pages = new_page(**PHONE), new_page(), new_page()
    for page, name, choice in (ada, "Zoë 李", "4×4"), (bob, "007", "7×7"), (namesake, "007", "4×4"):
        visit_url(page, f"{server.url}/room?show=Homework")
        fill_field(page, NAME_LABEL, name)
        if page is ada:
            click_control(page, "My recovery link")
            link = locate_by_key(page, "recovery-link").inner_text().strip()
            page.keyboard.press("Escape")
        page.get_by_role("link", name="Faltung").click()
        click_control(page, choice)
        expect(page.get_by_role("link", name="Continue")).to_be_visible()

    # Bob saved no link, and reads his code from the disconnected page.
    server.process.kill()
    server.process.wait()
    bob.get_by_text("Has the room moved").click()
    bob_code = bob.locator(".offline-recovery code").inner_text()
    for page in (presenter, *learner_pages):
        page.goto("about:blank")
    url = serve(port=driving.find_free_port(), **settings).url

    traffic, code = TrafficRecorder(ada), link.partition("#recover=")[2]
    ada.goto(link.replace(server.url, url))
    assert ada.evaluate("location.hash") == ""
    expect(ada.get_by_text("1 of 3 done")).to_be_visible(timeout=90_000)
    expect(ada.get_by_label(NAME_LABEL)).to_have_value("Zoë 李")
    ada.get_by_role("link", name="Faltung").click()
    submit_typed_answer(ada, "100480")
    ada.get_by_role("link", name="Continue").click()
    expect(ada.get_by_text("Woran könnte es liegen?")).to_be_visible()
    submit_typed_answer(ada, "=Größe, vielleicht")
    assert not any(code in request_url for request_url in traffic.urls)
    assert traffic.find_texts({*SECRETS[:2], "height=27", bob_code}) == set()

    visit_url(bob, f"{url}/room?show=Homework")
    click_control(bob, "I have a code")
    bob.get_by_label("Recovery code or link").fill(bob_code.lower())
    locate_by_key(bob, "sign-in").get_by_role("button").click()
    expect(bob.get_by_label(NAME_LABEL)).to_have_value("007")

    # A link in a browser that has work asks first, and signing out returns to that work.
    bob.goto(link.replace(server.url, url))
    locate_by_key(bob, "confirm-recovery").get_by_role("button").click()
    expect(bob.get_by_label(NAME_LABEL)).to_have_value("Zoë 李")
    wait_for_rerun(bob)
    click_control(bob, "Sign out")
    locate_by_key(bob, "sign-out").get_by_role("button").click()
    expect(bob.get_by_label(NAME_LABEL)).to_have_value("007")

    visit_url(presenter, f"{url}/room?presenter=sesame&show=Homework")
    rows = parse_csv(download_by_key(presenter, "download-class"))
    headings = "faltung-1", "faltung-2", "faltung-3", "marks on time", "late"
    assert sorted([row["name"], *get_cells(row, *headings)] for row in rows) == [
        ["007", "4×4", "", "", "1", "no"],
        ["007", "7×7", "", "", "0", "no"],
        ["Zoë 李", "4×4", "100480", "'=Größe, vielleicht", "2", "no"],
    ]
