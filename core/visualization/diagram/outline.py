"""The layout of layers in the network view. It needs no weights, so the builder uses it too."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ...common.arrays import Shape
from ...common.errors import LabError
from ...nn.batch_norm import BatchNorm
from ...nn.conv import Conv
from ...nn.dense import Dense, Flatten
from ...nn.dropout import Dropout
from ...nn.layer import Layer, format_shape
from ...nn.normalise import Normalise
from ...nn.pooling import AveragePool, GlobalAveragePool
from ...nn.residual import BRANCHES, Residual
from ...nn.shuffle import Shuffle
from ...nn.window import WindowLayer
from ...recipes.layer_paths import LayerPath, iter_paths

# "each" is an elementwise layer, "same" is the identity at inference, "moved" is a permutation,
# "mean" is global pooling, and "add" is the sum that ends a residual block.
# "unfit" is a layer at or after the first shape error.
type Role = Literal[
    "input", "conv", "pool", "mean", "dense", "add", "each", "same", "moved", "unfit"
]
ROLES: dict[type[Layer], Role] = {
    Conv: "conv",
    WindowLayer: "pool",
    GlobalAveragePool: "mean",
    Dense: "dense",
    Flatten: "same",
    Dropout: "same",
    Shuffle: "moved",
}
# These are linear at inference.
LINEAR_LAYER_TYPES = Flatten, Dropout, BatchNorm, Normalise, AveragePool, GlobalAveragePool


class DiagramStep(NamedTuple):
    """The input, or one layer's output. A residual block's sum follows the steps of its layers."""

    layer: Layer | None
    role: Role
    shape: Shape
    display_shape: Shape  # (H, W, C), or (F,) for dots. Flatten leaves maps drawn as maps.
    parameters: int = 0
    window: Sequence[dict[str, int]] = ()  # The kernel's geometry along the rows and the columns.
    sources: tuple[int, ...] = ()  # The steps that it reads. A sum's are its branch and shortcut.
    path: LayerPath = LayerPath((), -1)

    @property
    def starts_branch(self) -> bool:
        return bool(self.path.branch) and self.path.position == 0

    @property
    def extends_column(self) -> bool:
        """Whether the step is drawn in the column of the step before it, by default."""
        return self.role == "same" or (self.role == "each" and not self.starts_branch)

    def to_dict(self, units: Sequence[int]) -> dict[str, Any]:
        """Serialise the step for the browser, with `units` as the visible unit indices."""
        description = {
            "name": str(self.layer or "Input"),
            "title": self.layer.title if self.layer else "Input",
            "kind": self.layer.kind if self.layer else "input",
            "role": self.role,
            "size": format_shape(self.shape),
            "map": list(self.display_shape[:-1]) or None,
            "count": self.display_shape[-1],
            "units": list(units),
            "parameters": self.parameters,
            "window": list(self.window),
            "sources": list(self.sources),
            "number": str(self.path),
        }
        if self.path.branch:
            description |= {"branch": self.path.branch[-1][1], "startsBranch": self.starts_branch}
        if isinstance(self.layer, Conv) and self.layer.groups > 1:
            description["groups"] = self.layer.groups
        return description


def compute_layout(layers: Sequence[Layer], input_shape: Shape) -> list[DiagramStep]:
    """Return a `DiagramStep` for the input and for each of `layers`.

    Steps from the first shape error onwards have the role "unfit".
    """
    steps = [DiagramStep(None, "input", input_shape, input_shape)]
    indices: dict[LayerPath, int] = {}

    def find_source(path: LayerPath) -> int:
        """Return the index of the step whose output enters the layer at `path`."""
        while not path.position and (block := path.block):
            path = block
        return indices.get(path._replace(position=path.position - 1), 0)

    for path, layer in iter_paths(layers):
        entries = [path]
        if type(layer) is Residual:
            entries = [LayerPath(path.get_branch_path(x), len(getattr(layer, x))) for x in BRANCHES]
        sources = tuple(map(find_source, entries))
        indices[path] = len(steps)
        steps.append(
            _infer_step_geometry(DiagramStep(layer, "unfit", (), (0,), 0, (), sources, path), steps)
        )
    return steps


def _infer_step_geometry(step: DiagramStep, earlier: Sequence[DiagramStep]) -> DiagramStep:
    """Return `step` with its inferred role, shapes and window, or unchanged on a shape error."""
    layer, first, last = step.layer, earlier[step.sources[0]], earlier[step.sources[-1]]
    if not layer or earlier[-1].role == "unfit" or first.shape != last.shape:
        return step
    if type(layer) is Residual:
        display = first.display_shape if first.display_shape == last.display_shape else first.shape
        return step._replace(role="add", shape=first.shape, display_shape=display)
    try:
        shape = layer.output_shape(first.shape)
    except LabError:
        return step
    role: Role = next((role for kind, role in ROLES.items() if isinstance(layer, kind)), "each")
    axes = layer.get_axes(first.shape) if isinstance(layer, WindowLayer) else ()
    return step._replace(
        role="each" if role == "same" and step.starts_branch else role,  # It needs a column.
        shape=shape,
        display_shape=first.display_shape if role in {"each", "same"} else shape,
        parameters=sum(map(math.prod, layer.parameter_shapes(first.shape).values())),
        window=[
            {"first": -a.before, "stride": a.stride, "taps": a.kernel, "dilation": a.dilation}
            for a in axes
        ],
    )


def is_depthwise(steps: Sequence[DiagramStep], index: int) -> bool:
    """Return whether step `index` is a convolution with one filter for each input channel."""
    step, layer = steps[index], steps[index].layer
    if step.role != "conv" or not isinstance(layer, Conv):
        return False
    return 1 < layer.groups == layer.filters == steps[step.sources[0]].shape[-1]


def serialise_architecture(steps: Sequence[DiagramStep]) -> list[dict[str, Any]]:
    """Serialise `steps` as a list of dictionaries for the layer editor component."""
    # The visible count grows logarithmically, or 128 feature maps would be too small to see.
    counts = [
        min(count, round((2 if sides else 5) + 1.5 * math.log2(count or 1)))
        for *sides, count in (step.display_shape for step in steps)
    ]
    return [step.to_dict(range(count)) for step, count in zip(steps, counts, strict=True)]


def find_linear_pairs(steps: Sequence[DiagramStep]) -> list[tuple[int, int]]:
    """Return the indices of consecutive weighted steps with no nonlinearity between them.

    A linear bottleneck is omitted, since it has no activation by design.
    """
    pairs = []
    for index, step in enumerate(steps):
        if isinstance(step.layer, Conv | Dense):
            (source,) = step.sources
            while isinstance(steps[source].layer, LINEAR_LAYER_TYPES):
                (source,) = steps[source].sources
            previous = steps[source]
            # The output of a layer before a block is also read by the skip connection.
            if (
                isinstance(previous.layer, Conv | Dense)
                and previous.path.branch == step.path.branch
                and not _is_linear_bottleneck(steps, source)
            ):
                pairs.append((source, index))
    return pairs


def _is_linear_bottleneck(steps: Sequence[DiagramStep], index: int) -> bool:
    """Return whether step `index` reduces the channels of a depthwise convolution's output."""
    (source,) = steps[index].sources
    while steps[source].role == "each":
        (source,) = steps[source].sources
    previous = steps[source]
    return (
        isinstance(previous.layer, Conv)
        and steps[index].role == previous.role == "conv"
        and previous.layer.groups == previous.shape[-1] > steps[index].shape[-1]
    )
