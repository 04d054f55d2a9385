"""SVG markup for single neurons and the connections between them."""

from .figures import format_svg_text

type Coordinates = tuple[float, float]


def format_neuron(
    position: Coordinates, text: str, above: str = "", below: str = "", is_highlighted: bool = False
) -> str:
    """Return the SVG of a neuron that contains `text`, with labels `above` and `below`."""
    x, y = position
    return (
        f'<circle cx="{x}" cy="{y}" r="33" class="node {"lit" if is_highlighted else ""}"/>'
        + format_svg_text(x, y, text, 19, "strong")
        + format_svg_text(x, y - 47, above, 17, "halo")
        + format_svg_text(x, y + 48, below, 17, "halo")
    )


def format_connection(start: Coordinates, end: Coordinates, weight: float) -> str:
    """Return the SVG of a connection, whose thickness grows with the magnitude of `weight`.

    A positive weight is solid orange, and a negative one is dashed blue.
    """
    sign, thickness = "negative" if weight < 0 else "positive", 1 + 2.5 * min(abs(weight), 3)
    path = f"M{start[0]} {start[1]}L{end[0]} {end[1]}"
    return f'<path d="{path}" class="{sign}" stroke-width="{thickness:.1f}"/>'


def format_connection_label(
    start: Coordinates, end: Coordinates, fraction: float, text: str, style: str = ""
) -> str:
    """Return the SVG of a label at `fraction` of the way from `start` to `end`."""
    x, y = (a + fraction * (b - a) for a, b in zip(start, end, strict=True))
    width = 10 * len(text) + 8
    background = (
        f'<rect class="plate" x="{x - width / 2}" y="{y - 12}" width="{width}" height="24" rx="6"/>'
    )
    return background + format_svg_text(x, y, text, 17, style)
