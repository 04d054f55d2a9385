"""A small network learns from points in a plane, with every unit and weight in sight."""

from pages.features.playground import playground_view
from pages.shell.header import render_page_header

render_page_header(
    "A network learns to tell orange points from blue. Each tile shows what one unit answers, "
    "everywhere in the plane.",
    "set the activation to None. Can any number of layers still bend the boundary?",
)

playground_view.render_playground()
