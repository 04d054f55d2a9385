"""A network that recognises handwriting live, and introductions to MNIST and the neuron."""

from pages.components.controls import get_text_for_selection, render_lazy_tabs
from pages.features.draw.recognition_view import create_layout
from pages.features.home import basics, live_demo, shortcuts
from pages.features.home.state import HomeState
from pages.session import lesson
from pages.session.embedding import is_embedded
from pages.shell.header import render_page_header

TRY_THIS = {
    "A digit is 784 numbers": "point at any layer, to see where its numbers come from.",
    "One neuron": "scroll down to the neuron, and find weights that push its output above 0.99.",
}

render_page_header(
    "This is a real neural network, reading handwriting. Here you learn how it sees.",
    get_text_for_selection("topic", TRY_THIS),
)
panels = {"A digit is 784 numbers": basics.render_digit_browser, "One neuron": basics.render_neuron}
step = lesson.get_current_step()
topic = step.view.settings.get("topic") if step else is_embedded() and HomeState.get().topic
if panel := panels.get(str(topic)):
    panel()
else:
    writing, beside, controls = create_layout()
    with writing:
        live_demo.render_demo(beside)
    if not (step or is_embedded()):
        with controls:
            shortcuts.render_shortcuts()
        render_lazy_tabs("topic", panels)
