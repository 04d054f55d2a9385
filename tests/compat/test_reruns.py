import pytest
from streamlit import config
from streamlit.runtime.state import SafeSessionState

from pages.compat.internals import require_attribute
from pages.compat.reruns import apply_patches


class NewerMessageError(Exception):
    """What Streamlit's yield callback raises when another rerun is waiting."""


class StateWithCallback(dict):
    def on_script_will_rerun(self, *_, **__):
        self.guarded["epochs"] = 3


def test_callback_completes_although_a_newer_message_is_waiting():
    def interrupt_script():
        raise NewerMessageError

    apply_patches()
    state = StateWithCallback()
    state.guarded = SafeSessionState(state, interrupt_script)
    state.guarded.on_script_will_rerun(None)
    assert state == {"epochs": 3}
    with pytest.raises(NewerMessageError):  # The rest of the rerun can still be interrupted.
        state.guarded["epochs"]


def test_fast_reruns_are_disabled_when_host_enables_them():
    config.set_option("runner.fastReruns", True)
    apply_patches()
    assert config.get_option("runner.fastReruns") is False


def test_missing_streamlit_attribute_raises_error_with_its_name():
    with pytest.raises(RuntimeError, match=r"has no SafeSessionState\.removed_upstream"):
        require_attribute(SafeSessionState, "removed_upstream")
