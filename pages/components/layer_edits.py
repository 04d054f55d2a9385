"""The layer editor's operations on a draft: select, add, move, edit and remove a layer."""

from dataclasses import dataclass

from core.common.arrays import Shape
from core.common.limits import limits
from core.nn.layer import Layer
from core.nn.stack import count_layers, find_insertion_index
from core.recipes.layer_paths import LayerPath, get_branch, iter_paths, splice_layers
from core.visualization.diagram.new_layers import create_layer
from core.visualization.diagram.outline import compute_layout

from ..session.draft import RecipeDraft
from ..session.undo import push_undo


@dataclass(frozen=True)
class LayerEditor:
    """Edits a draft's layers. Each edit rereads the draft, as clicks can precede a rerun."""

    draft: RecipeDraft
    input_shape: Shape

    @property
    def layers(self) -> list[Layer]:
        return list(self.draft.recipe.layers)

    @property
    def selection(self) -> tuple[LayerPath, Layer]:
        """The selected layer's path, and the layer. The draft stores its `iter_paths` index."""
        entries = list(iter_paths(self.layers))
        return entries[min(self.draft.selected_layer_index, len(entries) - 1)]

    def select_layer(self, index: int) -> None:
        self.draft.state_type.update(selected_layer_index=max(index, 0))

    def add_layer_after(self, kind: str, step_index: int) -> None:
        """Add a layer of `kind` after the diagram's step `step_index`, in the same branch."""
        steps = compute_layout(self.layers, self.input_shape)
        branch, position = steps[min(step_index, len(steps) - 1)].path
        self.add_layer(kind, LayerPath(branch, position + 1))

    def add_layer(self, kind: str, path: LayerPath) -> None:
        """Insert and select a layer of `kind` at a valid position near `path`.

        Do nothing if the network already has the maximum layer count.
        """
        layers = self.layers
        layer = create_layer(kind, layers, path, self.input_shape)
        position = find_insertion_index(layer, get_branch(layers, path.branch), path.position)
        path = path._replace(position=position)
        layers = splice_layers(layers, path, 0, layer)
        if count_layers(layers) <= limits.layers:
            self._store_layers(layers, path)

    def find_move_target(self, offset: int) -> LayerPath | None:
        """Return the selected layer's path after a move by `offset`, or None if it cannot move.

        A move past either end of a branch moves the layer out of its residual block.
        """
        branch, position = path = self.selection[0]
        if 0 <= position + offset < len(get_branch(self.layers, branch)):
            return LayerPath(branch, position + offset)
        if (block := path.block) and self.can_remove_layer():
            return block._replace(position=block.position + (offset > 0))
        return None

    def move_layer(self, offset: int) -> None:
        path, layer = self.selection
        if target := self.find_move_target(offset):
            remaining = splice_layers(self.layers, path, 1)
            self._store_layers(splice_layers(remaining, target, 0, layer), target)

    def can_remove_layer(self) -> bool:
        """Return whether the selected layer is removable. Only a shortcut may become empty."""
        path = self.selection[0]
        return path.is_in_shortcut or len(get_branch(self.layers, path.branch)) > 1

    def remove_layer(self) -> None:
        """Remove the selected layer, if it is removable, and record an undo entry."""
        if not self.can_remove_layer():
            return
        path, removed = self.selection
        previous = path._replace(position=max(path.position - 1, 0))
        self._store_layers(splice_layers(self.layers, path, 1), previous)
        remaining_kinds = self._list_layer_kinds()
        push_undo(
            self.draft.name,
            f"Put back {removed.title}",
            lambda: self._store_layers(splice_layers(self.layers, path, 0, removed), path),
            is_valid=lambda: self._list_layer_kinds() == remaining_kinds,
        )

    def set_layer_field(self, path: LayerPath, name: str, value: object) -> None:
        """Set the field `name` of the layer at `path` to `value`."""
        settings = [layer.model_dump() for layer in self.layers]
        siblings = settings
        for index, branch_name in path.branch:
            siblings = siblings[index][branch_name]
        siblings[path.position][name] = value
        self.draft.update_settings(layers=settings)

    def _list_layer_kinds(self) -> list[tuple[LayerPath, str]]:
        return [(path, layer.kind) for path, layer in iter_paths(self.layers)]

    def _store_layers(self, layers: list[Layer], selected_path: LayerPath) -> None:
        """Store `layers`, and select the layer at `selected_path`, or else its block."""
        self.draft.update_settings(layers=layers)
        indices = {path: index for index, (path, _) in enumerate(iter_paths(self.layers))}
        block_index = indices.get(selected_path.block or selected_path, 0)
        self.select_layer(indices.get(selected_path, block_index))
