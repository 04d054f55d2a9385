"""The output-size formula, for one layer and for a whole network."""

from pages.components.controls import get_text_for_selection, render_lazy_tabs
from pages.features.shapes import one_layer, views
from pages.shell.header import render_page_header

TRY_THIS = {
    "One layer": "set padding to 1 and see the size stay the same. "
    "Then set stride to 2, or choose 3 channels.",
    "A whole network": "remove a pooling layer, and see which layer's parameters grow. "
    "Then start from VGG-16.",
}

render_page_header(
    "Each layer turns a block of numbers, height × width × channels, into another. "
    "The kernel size, the padding and the stride decide the new shape.",
    get_text_for_selection("scope", TRY_THIS),
)

render_lazy_tabs(
    "scope", {"One layer": one_layer.render_panel, "A whole network": views.render_network_panel}
)
