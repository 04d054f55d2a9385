"""An end-to-end test of a workshop with a presenter and three learners."""

import re

import pytest
from playwright.sync_api import expect

from core.recipes import recipe_history
from core.storage.store import Store
from core.workshop import learners, wall
from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    fill_field,
    locate_by_key,
    switch_page,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import LONG_RUNNING_RECIPE, TINY_RECIPE, wait_until
from tests.support.lessons import QUESTIONS

PHONE = {"viewport": {"width": 390, "height": 844}}
STEP = next(step for step in QUESTIONS.values() if step.view.page == "shapes")
NAME = "<b>Ada</b> *1*"
PRESENTER_CONTROLS = re.compile(
    "Bring everyone|Show the votes|Train on the room|End it|Manage|Queue"
)


def select_tab(page, name):
    page.get_by_role("tab", name=name).click()
    wait_for_rerun(page)


def broadcast_navigation(presenter, learner_pages, url_pattern):
    """Navigate learners to the presenter's page, and assert that presenter controls are absent."""
    click_control(presenter, "Bring everyone here")
    for learner in learner_pages:
        expect(learner).to_have_url(re.compile(url_pattern))
        wait_for_rerun(learner)
        expect(learner.get_by_text(PRESENTER_CONTROLS)).to_have_count(0)
        expect(learner.locator("[data-action]")).to_have_count(0)


@pytest.mark.slow
def test_room_tracks_learners_until_cleared(new_page, serve):
    url = serve(presenter_key="sesame", workers=1).url
    presenter, ada, ben, cy = new_page(), *(room := [new_page(**PHONE), new_page(), new_page()])
    for n, learner in enumerate(room):
        learner.add_init_script(f"localStorage.setItem('digit-lab-visitor', '{n:032}')")
    stores = [Store.from_token(f"{n:032}") for n in range(3)]

    # Joining.
    visit_url(presenter, f"{url}/room?presenter=sesame")
    assert "sesame" not in presenter.url
    visit_url(ada, f"{url}/room?presenter=wrong&show=Manage")
    expect(ada.get_by_text("The presenter key in this link is wrong")).to_be_visible()
    expect(ada.get_by_text("The room sees your nickname").first).to_be_visible()
    fill_field(ada, "Your nickname", NAME)
    visit_url(ben, f"{url}/train?recipe={LONG_RUNNING_RECIPE.to_link()}")
    visit_url(cy, f"{url}/room")
    expect(presenter.locator(".chip")).to_have_count(3)
    expect(presenter.get_by_role("button", name=NAME)).to_be_visible()

    # The queue has names, and a learner is told when their run is stopped.
    click_control(ben, "Start training")
    select_tab(presenter, "Queue")
    expect(presenter.locator(".job")).to_contain_text(learners.find_learner(stores[1]).nickname)
    presenter.locator(".job button").click()
    expect(locate_by_key(ben, "room-bar")).to_contain_text("presenter has stopped your run")
    click_control(ben, "OK")

    # A typed poll interrupts no typing, and its answer reaches no page before it is shown.
    nickname = locate_by_key(cy, "nickname").locator("input")
    nickname.fill("C")
    click_control(presenter, "New poll")
    presenter.keyboard.type("How many?")
    presenter.get_by_label("Right answer").fill("7351,5")
    click_control(presenter, "Ask for a number")
    expect(cy.get_by_label("Your number")).to_be_visible()
    cy.keyboard.type("x")
    expect(nickname).to_have_value("Cx")
    ada.get_by_label("Your number").fill("2,5")
    click_control(ada, "Vote")
    expect(presenter.locator(".choice")).to_contain_text(["2.5"])
    expect(ada.locator(".poll")).to_contain_text("100%")
    expect(ada.locator(".poll")).not_to_contain_text("7351")
    click_control(presenter, "Show the answer")
    expect(ada.locator(".answer")).to_contain_text("7351.5")
    click_control(presenter, "Close")
    expect(cy.locator(".poll")).to_have_count(0)

    # A lesson's poll. What Cy was typing is not lost on the way to it.
    nickname.fill("Cy")
    visit_url(presenter, f"{url}/{STEP.url}")
    broadcast_navigation(presenter, room, f"lesson={STEP.id}")
    assert learners.find_learner(stores[2]).nickname == "Cy"
    for learner, choice in zip(room, (0, 1, 1), strict=True):
        locate_by_key(learner, f"choice-{STEP.id}-{choice}").locator("button").click()
    expect(presenter.locator(".turnout b")).to_have_text("3 of 3 have voted")
    click_control(presenter, "Show the votes")
    expect(presenter.locator(".choice b")).to_contain_text(["33%", "67%"])
    switch_page(cy, "Results")
    cy.get_by_role("link", name="Rejoin the others").click()
    expect(cy).to_have_url(re.compile(f"lesson={STEP.id}"))

    # The wall, and hiding what is on it.
    switch_page(presenter, "Room")
    select_tab(presenter, "Wall")
    broadcast_navigation(presenter, room, "show=Wall")
    for learner in ada, cy:
        requested_digit = int(learner.locator(".ask b").inner_text())
        draw_strokes(learner, SEVEN)
        click_control(learner, "Send")
        expect(learner.get_by_text("You have sent 1")).to_be_visible()
        assert wall.list_drawings()[-1].digit == requested_digit != 7
    expect(presenter.locator(".tile.misread")).to_have_count(2)
    presenter.locator(".tile").first.click()
    expect(presenter.locator(".tile")).to_have_count(1)
    assert len(wall.list_drawings(hidden=True)) == 1

    # A challenge. Ben's recipe is saved when the presenter broadcasts another.
    select_tab(presenter, "Challenge")
    broadcast_navigation(presenter, [cy], "show=Challenge")
    click_control(cy, "Take the challenge")
    expect(cy.locator("h1")).to_have_text("Train")
    challenge_recipe = TINY_RECIPE.replace(validation_size=None, test_size=None)
    visit_url(presenter, f"{url}/train?recipe={challenge_recipe.to_link()}")
    broadcast_navigation(presenter, [ben, cy], re.escape(challenge_recipe.to_link()))
    assert (
        recipe_history.load_recipes(stores[1].directory / "earlier-recipe.json")[0]
        == LONG_RUNNING_RECIPE
    )
    click_control(cy, "Start training")
    visit_url(presenter, f"{url}/room?show=Challenge")
    (metadata,) = wait_until(stores[2].runs.list_runs).values()
    validation, test = (
        f"{x.accuracy:.2%}" for x in (metadata.last_phase.validation, metadata.last_phase.test)
    )
    row = presenter.locator(".board .first")
    expect(row.locator("td")).to_have_text(["1", "Cy", "101,770", validation])
    click_control(presenter, "End it, and reveal the test scores")
    expect(row).to_contain_text(test)
    row.get_by_role("button").click()
    expect(row).not_to_contain_text("Cy")

    # Downloading reports, and clearing the room.
    switch_page(cy, "Room")
    select_tab(cy, "You")
    cy.get_by_label("Your name, for the report only").fill("Cy Full-Name")
    with cy.expect_download() as download:
        click_control(cy, "Download my report")
    assert all(x in download.value.path().read_text("utf-8") for x in ("Cy Full-Name", validation))
    select_tab(presenter, "Manage")
    with presenter.expect_download() as download:
        click_control(presenter, "Download as CSV")
    assert NAME in download.value.path().read_text("utf-8")
    click_control(presenter, "Clear the room")
    click_control(presenter, "Yes, clear it")
    wait_until(lambda: not wall.list_drawings())
    assert NAME not in {learner.nickname for learner in learners.list_learners()}
