"""A learner's recovery link: displaying it, signing in with it, and signing out."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from core.common.errors import LabError
from core.storage import sign_ins
from core.storage.store import Store
from core.workshop import learners, recovery

from ...components.files import render_download_button
from ...session import live, room_role, visitor
from ...session.notices import queue_toast
from ...session.text import capture_errors, escape_markdown, render_captured_error
from ...session.undo import render_confirmation

CODE_KEY = "recovery-code"
# In the tab's state: a valid code that waits for confirmation.
UNCONFIRMED_CODE_KEY = "unconfirmed-recovery-code"


def render_panel() -> None:
    """Render the learner's link, the field for a code, and the sign-out button."""
    st.caption("Save your recovery link. It opens your work in any browser, for whoever has it.")
    with st.container(horizontal=True, gap="xsmall"):
        popover = st.popover("My recovery link", key="my-recovery-link", on_change="rerun")
        if popover.open:
            with popover:
                render_link(visitor.get_recovery_code())
        with (
            st.popover("I have a code", key="enter-recovery-code"),
            st.form("recovery-form", clear_on_submit=True, border=False),
        ):
            st.text_input(
                "Recovery code or link",
                key=CODE_KEY,
                max_chars=recovery.MAX_INPUT_LENGTH,
                placeholder="XXXX-XXXX-XXXX-XXXX",
                autocomplete="off",
            )
            st.form_submit_button("Sign in", key="sign-in", type="primary", on_click=_submit_code)
            render_captured_error("recovery-form")
        _render_sign_out_button()


def render_link(code: str) -> None:
    """Render the recovery link and its `code`, with a button that downloads both."""
    link = recovery.build_link(room_role.get_app_url(), code)
    st.container(key="recovery-link").code(link, language=None, wrap_lines=True)
    st.caption("At another address, open Room → You, press **I have a code**, and enter:")
    st.container(key="recovery-link-code").code(code, language=None)
    content = f"Digit Lab recovery link: {link}\nRecovery code: {code}\n"
    render_download_button(
        "Save as a file", lambda: content, "digit-lab-recovery.txt", "download-recovery"
    )


def render_pending_sign_in() -> None:
    """Handle the code of a link that was opened, and ask before it replaces a visitor with work."""
    tab_state = live.get_tab().state
    if code := tab_state.get(visitor.LINK_CODE_KEY):
        with _report_errors():
            _begin_sign_in(code)
        del tab_state[visitor.LINK_CODE_KEY]
        if visitor.has_visitor_changed():
            st.rerun()
    if UNCONFIRMED_CODE_KEY not in tab_state:
        return
    with st.container(key="confirm-sign-in", border=True):
        st.markdown(
            f"This browser has the work of **{_format_nickname(visitor.get_store())}**, and the "
            "code is another learner's. The two are not merged. **Sign out**, under Room → You, "
            "returns to this one."
        )
        with st.container(horizontal=True):
            st.button("Sign in", "confirm-recovery", type="primary", on_click=_confirm_sign_in)
            st.button("Cancel", on_click=tab_state.pop, args=(UNCONFIRMED_CODE_KEY, None))


def _render_sign_out_button() -> None:
    token, store = visitor.get_token(), visitor.get_store()
    earlier_stores = [Store.from_name(x) for x in sign_ins.list_visitor_ids(token)[-2:-1]]
    successor = next(
        (_format_nickname(x) for x in earlier_stores if recovery.has_work(x)), "a new learner"
    )
    render_confirmation(
        "Sign out",
        f"This browser then goes on as {successor}, and only your recovery link opens your work. "
        "Save it first.",
        "Yes, sign out",
        "sign-out",
        _report_errors()(lambda: recovery.sign_out(token, store)),
    )


def _format_nickname(store: Store) -> str:
    learner = learners.find_learner(store)
    return escape_markdown(learner.nickname) if learner else "an earlier learner"


def _begin_sign_in(code: str) -> None:
    """Sign in with `code`, or request confirmation if the current visitor has work."""
    token, store = visitor.get_token(), visitor.get_store()
    if recovery.find_store(token, code) == store:
        queue_toast("That is your own recovery code, so you are signed in already.")
    elif recovery.has_work(store):
        live.get_tab().state[UNCONFIRMED_CODE_KEY] = code
    else:
        recovery.recover_learner(token, code)


@capture_errors("recovery-form")
def _submit_code() -> None:
    _begin_sign_in(st.session_state[CODE_KEY])


def _confirm_sign_in() -> None:
    if code := live.get_tab().state.pop(UNCONFIRMED_CODE_KEY, None):
        with _report_errors():
            recovery.recover_learner(visitor.get_token(), code)


@contextmanager
def _report_errors() -> Iterator[None]:
    """Show a LabError from the block in a toast, since a link can open any page."""
    try:
        yield
    except LabError as error:
        queue_toast(escape_markdown(str(error)))
