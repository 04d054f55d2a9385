"""Tests of recovery codes: signing in and out, revocation, expiry and the presenter's role."""

import os
import re

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.storage.store import Store
from core.workshop import learners, presenters, recovery
from core.workshop.presenter import Presenter
from tests.support.apps import get_page_text, get_payloads, open_page_as
from tests.support.workshop import CHOICES, submit_answer


@pytest.fixture
def code(join_room):
    """Return the recovery code of the learner "ada", who has answered a question."""
    submit_answer(join_room("ada"), CHOICES[0])
    return recovery.get_or_create_code(Store.from_token("ada"))


@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda code: f" {code.lower().replace('-', ' ')}\n",
        lambda code: code.replace("0", "O").replace("1", "l"),
        lambda code: recovery.build_link("http://10.0.0.7:8501/lab/", code),
    ],
)
def test_code_or_link_signs_another_browser_in(transform, code, join_room):
    assert re.fullmatch(r"(\w{4}-){3}\w{4}", code)
    join_room("phone")
    recovery.recover_learner("phone", transform(code))
    assert Store.from_token("phone") == Store.from_token("ada")
    assert [learner.store for learner in learners.list_learners()] == [Store.from_token("ada")]


def test_invalid_codes_are_rejected_without_being_repeated(code, set_limits):
    set_limits(recoveries_per_minute=3)
    mistyped = ("A" if code[0] != "A" else "B") + code[1:]
    for text, message in (mistyped, "mistyped"), (code[:-1], "got 15"), ("é" * 10**6, "got 0"):
        with pytest.raises(LabError, match=message) as error:
            recovery.recover_learner("phone", text)
        assert code[5:9] not in str(error.value)
    with pytest.raises(LabError, match="3 recovery attempts"):
        recovery.recover_learner("phone", code)
    assert Store.from_token("phone") != Store.from_token("ada")


def test_sign_out_returns_to_previous_visitor_and_then_to_a_new_one(code, join_room):
    submit_answer(join_room("bob"), CHOICES[1])
    ada, bob = Store.from_token("ada"), Store.from_token("bob")
    recovery.recover_learner("bob", code)
    assert Store.from_token("bob") == ada and learners.find_learner(bob)
    recovery.sign_out("bob", ada)
    assert Store.from_token("bob") == bob
    recovery.sign_out("bob", bob)
    assert Store.from_token("bob") not in {ada, bob} and Store.from_token("ada") == ada


def test_new_code_revokes_old_code_and_every_browser(code, presenter):
    store = Store.from_token("ada")
    recovery.recover_learner("phone", code)
    with pytest.raises(LabError, match="Only the presenter"):
        Presenter("phone").replace_code(store)
    new_code = presenter.replace_code(store)
    assert store not in {Store.from_token("ada"), Store.from_token("phone")}
    with pytest.raises(LabError, match="replaced"):
        recovery.recover_learner("phone", code)
    recovery.recover_learner("ada", new_code)
    assert Store.from_token("ada") == store


def test_code_of_learner_who_becomes_presenter_is_revoked(code):
    store = Store.from_token("ada")
    open_page_as("ada", "room", presenter="sesame")
    assert Store.from_token("ada") == store
    with pytest.raises(LabError, match="mistyped"):
        recovery.recover_learner("phone", code)


@pytest.mark.parametrize(("presenter_token", "learner_token"), [("ada", "phone"), ("phone", "ada")])
def test_presenter_role_does_not_reach_other_browser(presenter_token, learner_token, code):
    store = Store.from_token("ada")
    recovery.recover_learner("phone", code)
    assert open_page_as(presenter_token, "room", presenter="sesame").button(key="bring")
    app = open_page_as(learner_token, "room")
    assert "bring" not in {button.key for button in app.button}
    assert Store.from_token(learner_token) == store != Store.from_token(presenter_token)
    assert store.is_temporary and not presenters.is_authorised(learner_token)
    with pytest.raises(LabError, match="private window"):
        recovery.recover_learner(presenter_token, code)


def test_page_asks_before_replacing_visitor_with_work(code, join_room):
    bob = join_room("bob")
    submit_answer(bob, CHOICES[1])
    app = open_page_as("bob", "room")
    assert get_payloads(app)["connection"]["recoveryCode"] not in {code, ""}
    app.text_input(key="recovery-code").set_value(code)
    app.button(key="sign-in").click().run()
    assert f"the work of **{bob.nickname}**" in get_page_text(app)
    assert Store.from_token("bob") == bob.store
    app.button(key="confirm-recovery").click().run()
    assert Store.from_token("bob") == Store.from_token("ada")


def test_records_expire_only_after_their_visitors_data(code):
    recovery.recover_learner("phone", code)
    recovery.get_or_create_code(Store.from_token("no data"))
    for path in limits.data_dir.glob("*/*.json"):
        os.utime(path, (0, 0))
    recovery.delete_expired_records()
    store = Store.from_token("ada")
    assert [path.stem for path in limits.data_dir.glob("recovery/*")] == [store.directory.name]
    assert Store.from_token("phone") == store
