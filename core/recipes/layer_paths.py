"""Addressing and editing the layers of a network, including those inside residual blocks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..nn.layer import Layer
from ..nn.residual import BRANCHES, Residual

# The index and the branch name of each enclosing block, outermost first. () is the network itself.
type BranchPath = tuple[tuple[int, str], ...]


class LayerPath(NamedTuple):
    branch: BranchPath
    position: int

    @property
    def prefix(self) -> str:
        """The start of the layer's names in `Network.tensors`, such as "3.layers.0."."""
        return "".join(f"{index}.{name}." for index, name in self.branch) + f"{self.position}."

    @property
    def block(self) -> LayerPath | None:
        """The path of the residual block that contains the layer, or None at the top level."""
        return LayerPath(self.branch[:-1], self.branch[-1][0]) if self.branch else None

    @property
    def is_in_shortcut(self) -> bool:
        return bool(self.branch) and self.branch[-1][1] == "shortcut"

    def get_branch_path(self, name: str) -> BranchPath:
        """Return the path of the branch `name` of the block at this path."""
        return *self.branch, (self.position, name)

    def __str__(self) -> str:
        """Return the layer number: 4.2 is in the layers of block 4, and 4.s1 in its shortcut."""
        blocks = (f"{index + 1}.{'s' * (name == 'shortcut')}" for index, name in self.branch)
        return f"{''.join(blocks)}{self.position + 1}"


def iter_paths(
    layers: Sequence[Layer], branch: BranchPath = ()
) -> Iterator[tuple[LayerPath, Layer]]:
    """Yield every layer in the order of computation: a block follows its layers and shortcut."""
    for position, layer in enumerate(layers):
        path = LayerPath(branch, position)
        if type(layer) is Residual:
            for name in BRANCHES:
                yield from iter_paths(getattr(layer, name), path.get_branch_path(name))
        yield path, layer


def get_branch(layers: Sequence[Layer], branch: BranchPath) -> list[Layer]:
    """Return the layers of `branch`, as a new list."""
    for index, name in branch:
        layers = getattr(layers[index], name)
    return list(layers)


def splice_layers(
    layers: Sequence[Layer], path: LayerPath, remove_count: int, *inserted: Layer
) -> list[Layer]:
    """Return a copy of `layers` in which `inserted` replace `remove_count` layers at `path`."""
    if not path.branch:
        return [*layers[: path.position], *inserted, *layers[path.position + remove_count :]]
    (index, name), inner_path = path.branch[0], path._replace(branch=path.branch[1:])
    branch = splice_layers(getattr(layers[index], name), inner_path, remove_count, *inserted)
    block = layers[index].model_copy(update={name: tuple(branch)})
    return splice_layers(layers, LayerPath((), index), 1, block)
