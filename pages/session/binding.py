"""Binding a widget to a value that is owned elsewhere, such as a field of a page's state.

Every message from the browser carries the values of all widgets. One that was sent before the
server's last write arrived carries the old value, which must not count as an edit. So each rerun
ends by writing its index to a hidden widget, the receipt, which returns with the next message.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from .context import get_context

RECEIPT_KEY = "receipt"
RECEIPT_LABEL = "End of rerun"  # components/browser/batching.js waits for this text.


@dataclass
class WidgetBinding:
    key: str
    page: str
    on_change: Callable[[Any], None]
    browser_value: object  # The last value that the widget is known to have had in the browser.
    pending_writes: dict[int, object] = field(default_factory=dict)  # By rerun index.
    # For a widget that adopts each change of the server's value, even if that is its own old edit.
    pending_echoes: dict[int, object] = field(default_factory=dict)  # By rerun index.
    last_rerun_index: int = -1  # Of the last rerun that rendered the widget.
    mount_index: int = 0  # Of the rerun in which it last appeared, without a value in the browser.
    min_receipt: int = 0  # An edit with a lower receipt was made before a navigation.

    def receive_value(self) -> None:
        """Call `on_change` if the current message carries an edit. This is idempotent."""
        receipt = get_acknowledged_rerun_index()
        value = st.session_state.get(self.key, self.browser_value)
        for index, sent_value in sorted((self.pending_echoes | self.pending_writes).items()):
            if index <= receipt:
                self.browser_value = sent_value
                self.pending_echoes.pop(index, None)
                self.pending_writes.pop(index, None)
        # A write can reach the browser before its receipt does.
        if value == self.browser_value or value in self.pending_writes.values():
            return
        try:
            if receipt >= self.min_receipt:
                self.on_change(value)
        except Exception:  # Not an interruption, after which the next rerun tries again.
            self.browser_value = value
            raise
        self.browser_value = value

    def send_value(self, value: object) -> None:
        """Write `value` to the widget, unless the browser has already acknowledged it.

        A write discards typed text. An interrupted rerun's write may never be sent, so it is
        repeated until acknowledged.
        """
        context = get_context()
        if self.last_rerun_index < context.unmount_index or self.key not in st.session_state:
            self.mount_index = context.rerun_index
        if self.mount_index > get_acknowledged_rerun_index() or any(
            other != value
            for other in (
                self.browser_value,
                st.session_state[self.key],
                *self.pending_writes.values(),
            )
        ):
            self.pending_writes[context.rerun_index] = value
            st.session_state[self.key] = value
        self.last_rerun_index = context.rerun_index


def bind_widget(
    key: str, value: object, on_change: Callable[[Any], None], *, is_echoed: bool = False
) -> dict[str, Any]:
    """Return the keyword arguments of a widget that displays `value` and reports edits.

    `on_change` is called with each edit, before the callback of any later click. It must update
    the owner of `value`, or the widget reverts. `is_echoed` is for tabs, which adopt `value` when a
    rerun arrives, even over a later click.
    """
    context = get_context()
    binding = context.bindings.get(key)
    if not binding or binding.page != context.page:
        binding = context.bindings[key] = WidgetBinding(key, context.page, on_change, value)
    binding.on_change = on_change
    binding.send_value(value)
    if is_echoed:
        binding.pending_echoes[context.rerun_index] = value
    return {"key": key, "on_change": binding.receive_value, "persist_state": "session"}


def begin_rerun() -> None:
    """Increment the rerun index, and apply edits whose callbacks were skipped or interrupted."""
    context, receipt = get_context(), get_acknowledged_rerun_index()
    context.rerun_index += 1
    for key, binding in list(context.bindings.items()):
        if binding.last_rerun_index < receipt:  # The browser has removed the widget.
            context.bindings.pop(key, None)
        else:
            binding.receive_value()


def discard_edits_in_flight() -> None:
    """Ignore the edits made to the current page's widgets before this rerun is displayed."""
    context = get_context()
    for binding in context.bindings.values():
        if binding.page == context.page:
            binding.min_receipt = context.rerun_index


def render_acknowledgement_widget() -> None:
    """Render the hidden widget that acknowledges the rerun. Call it after all bound widgets."""
    context = get_context()
    st.session_state[RECEIPT_KEY] = context.unmount_index = context.rerun_index
    st.number_input(RECEIPT_LABEL, step=1, key=RECEIPT_KEY)


def get_acknowledged_rerun_index() -> int:
    """Return the index of the last rerun that the browser has completely rendered."""
    return int(st.session_state.get(RECEIPT_KEY, 0))
