"""Two patches that make Streamlit apply every edit and click, in order."""

from typing import Any

from streamlit import config
from streamlit.runtime.state import SafeSessionState

from .internals import require_attribute

_run_callbacks = require_attribute(SafeSessionState, "on_script_will_rerun")


def apply_patches() -> None:
    """Patch Streamlit. Call it once, after its configuration has been loaded."""
    state = SafeSessionState(None, lambda: None)  # type: ignore[arg-type]
    require_attribute(state, "_yield_callback")
    SafeSessionState.on_script_will_rerun = _run_callbacks_uninterrupted  # type: ignore[method-assign,assignment]
    # Community Cloud overrides config.toml. A fast rerun drops the click that it interrupts.
    require_attribute(config, "set_option")("runner.fastReruns", False)


def _run_callbacks_uninterrupted(state: SafeSessionState, *args: Any, **kwargs: Any) -> None:
    """Run widget callbacks to completion, which Streamlit would abort on a newer message."""
    fields = vars(state)
    interrupt, fields["_yield_callback"] = fields["_yield_callback"], lambda: None
    try:
        _run_callbacks(state, *args, **kwargs)
    finally:
        fields["_yield_callback"] = interrupt
