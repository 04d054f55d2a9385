"""Diagrams of number grids in which the learner selects a cell: see browser/grid_view.js."""

import math
from collections.abc import Mapping

from core.common.arrays import Shape

from ..session.modules import mount_module
from ..session.page_state import PageState


def mount_grid_view(
    script: str,
    key: str,
    data: Mapping[str, object],
    state_type: type[PageState],
    grid_shape: Shape,
    counts: Mapping[str, int],
) -> None:
    """Mount `script` in components/browser/, and bind its selection to the page's state.

    Args:
        data: For the script. It has an accessible `label`, and an `id` that identifies the numbers.
        grid_shape: The rows and columns of the positions. The state's `cell_number` selects one.
        counts: The number of choices for each other part of the selection. The state's field for
            "filter" is `filter_number`, which counts from 1.
    """
    fields = {"position": "cell_number"} | {name: f"{name}_number" for name in counts}
    for name, count in {"position": math.prod(grid_shape), **counts}.items():
        state_type.clamp_field(fields[name], 1, count)
    selection = {name: getattr(state_type.get(), field) - 1 for name, field in fields.items()}

    def store_selection(indices: dict[str, int]) -> None:
        state_type.update(**{field: indices[name] + 1 for name, field in fields.items()})

    mount_module(
        f"components/browser/{script}",
        {**data, "selection": selection, "gridShape": grid_shape},
        key,
        styles="components/browser/grid_view.css",
        select=store_selection,
    )
