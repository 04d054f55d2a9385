"""A network's diagram, which is sent once, and its frames, one for each image."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Array
from ...nn.batch_norm import BatchNorm
from ...nn.fast.folding import compute_scale_and_shift
from ...nn.fast.inference.executors import InferenceExecutor
from ...nn.fast.inference.operations import Layout
from ...nn.fast.tuning import configure_numpy
from ...nn.losses import CrossEntropy, Loss
from ...nn.network import Network
from ...nn.normalise import Normalise
from ...nn.shuffle import Shuffle
from . import sampling, tracing
from .blocks import find_blocks, is_collapsed_by_default, list_column_steps
from .outline import DiagramStep, compute_layout, is_depthwise
from .packing import COLOUR_LEVELS, SUM_LEVELS, Packed, pack_tree, replace_non_finite
from .terms import compute_conv_links, compute_dense_links, find_largest_terms

MAX_WEIGHT_IMAGE_VALUES = 200_000  # 128 units on 28×28 pixels, or 16 on 64×64 in colour.
MAX_WEIGHT_IMAGE_UNITS = 16
MAX_LARGE_SAMPLE_COUNT = 3  # Each sample takes a forward pass.

# By step index: the visible units' values, or all where a dense layer or softmax reads them.
type StepValues = dict[int, Array]


class Frame(NamedTuple):
    probabilities: Array
    packed: Packed


class Diagram:
    """The visible units of a network. The selection is fixed, so that the view is stable.

    They are the units that respond most to `samples`, which are uint8 (N, H, W, C). No samples
    means that training is in progress: the first units are used, and each frame has their weights.
    """

    def __init__(
        self, network: Network, classes: Sequence[str], loss: Loss, samples: Array | None = None
    ) -> None:
        self.steps, self.loss = compute_layout(network.layers, network.input_shape), loss
        is_training, is_folded = samples is None, is_collapsed_by_default(self.steps)
        blocks = find_blocks(self.steps)
        self._column_steps = list_column_steps(self.steps, blocks if is_folded else [])
        self._strides = {
            sums: sampling.compute_cell_strides(self.steps, keep_windows=sums)
            for sums in (False, True)
        }
        self._is_ranked = sampling.has_ranked_classes(self.steps)
        self._whole_steps = {len(self.steps) - 1} | {
            self._get_source_step_index(index, side)
            for index, step in enumerate(self.steps)
            if step.role == "dense" or self._has_mixed_input_layouts(index)
            for side in range(len(step.sources))
        }
        self.units = (
            self._select_first_units()
            if samples is None
            else self._select_strongest_units(network, samples)
        )
        steps = [s.to_dict(u.tolist()) for s, u in zip(self.steps, self.units, strict=True)]
        for index, step in enumerate(steps):
            step["pictured"] = is_training and self._is_dense_on_pixels(index)
            step["spacing"] = self._strides[False][index]
            if is_depthwise(self.steps, index):
                step |= {"title": "Depthwise", "kind": "depthwise"}
        tree = {
            "steps": steps,
            "blocks": [block._asdict() for block in blocks],
            "startsFolded": is_folded,
            "isRanked": self._is_ranked,
            "classes": list(classes),
            "softmax": isinstance(loss, CrossEntropy),
            "weights": None if is_training else self._collect_visible_weights(network),
        }
        self.packed = pack_tree(tree, SUM_LEVELS)
        self.id = hashlib.sha256(repr(self.packed).encode()).hexdigest()[:16]

    def compute_frame(
        self,
        network: Network,
        image: Array,
        *,
        sums: bool = True,
        opened: Collection[int] = (),
        gradients: Sequence[float] | None = None,
        values: StepValues | None = None,
        first_step: int = 0,
    ) -> Frame:
        """Compute the visible units' activations for one uint8 (H, W, C) `image`.

        Without `sums` the frame is several times smaller: it can be drawn but not inspected, and
        omits the folded steps other than those `opened`. A large network then runs compiled.
        During training, `gradients` has one magnitude for each step, and the frame omits the frozen
        steps before `first_step`. `values` is the result of `trace_values`, if already computed.
        """
        visible = set(range(len(self.steps))) if sums else self._column_steps | set(opened)
        visible = {i for i, step in enumerate(self.steps) if i in visible and step.role != "same"}
        values = values or self._trace_steps(network, image, None if sums else visible)
        scores = replace_non_finite(values[len(self.steps) - 1].ravel())
        probabilities, units = self.compute_probabilities(values), self.units.copy()
        arrays = tracing.get_step_arrays(self.steps, network)
        steps: list[dict[str, Any]] = [{} for _ in self.steps]
        if self._is_ranked:
            units[-1] = sampling.select_top_indices(scores, len(units[-1]))
            steps[-1] = {"units": units[-1].tolist(), "bias": arrays[-1]["bias"][units[-1]]}
        with configure_numpy():
            for index, step in enumerate(steps[first_step:], first_step):
                if self._has_weighted_sums(index) and self._get_source_step_index(index) in visible:
                    weight = arrays[index]["weight"]
                    step |= self._compute_contributions(index, weight, units[index], values, sums)
        for index in visible - set(range(first_step)):
            maps = values[index][units[index]] if index in self._whole_steps else values[index]
            stride = self._strides[sums][index]
            steps[index]["values"] = maps[:, ::stride, ::stride] if stride > 1 else maps
            steps[index]["stride"] = stride
            if sums and self._has_mixed_input_layouts(index):
                addends = (values[self._get_source_step_index(index, side)] for side in (0, 1))
                steps[index]["addends"] = [addend.ravel()[units[index]] for addend in addends]
        tree = {
            "steps": steps,
            "sums": sums,
            "scores": scores.astype(float).round(4).tolist(),
            "probabilities": probabilities.astype(float).round(5).tolist(),
        }
        if gradients is not None:
            weights = self._collect_visible_weights(network)
            tree["gradients"] = replace_non_finite(np.array(gradients, float)).tolist()
            tree["weights"] = [x if i >= first_step else {} for i, x in enumerate(weights)]
            tree["firstStep"] = first_step
        return Frame(probabilities, pack_tree(tree, SUM_LEVELS if sums else COLOUR_LEVELS))

    def compute_probabilities(self, values: StepValues) -> Array:
        """Return each class's probability, from the result of `trace_values`."""
        scores = replace_non_finite(values[len(self.steps) - 1].ravel())
        with configure_numpy():
            return self.loss.probabilities(scores[:, None])[:, 0]

    def trace_values(self, network: Network, image: Array) -> StepValues:
        """Run a forward pass on `image`, and return every step's values, unit axis first."""
        return self._trace_steps(network, image, None)

    def _trace_steps(self, network: Network, image: Array, required: set[int] | None) -> StepValues:
        """Trace `image`, with the compiled network if that outputs all the `required` steps."""
        outputs = tracing.iter_step_values(self.steps, network, image)
        with configure_numpy():
            if required and (executor := InferenceExecutor(network)).layout is Layout.CHANNELS_LAST:
                compiled = executor.get_compiled_network(executor.layout)
                if required | self._whole_steps <= {
                    *tracing.list_compiled_steps(self.steps, compiled)
                }:
                    outputs = tracing.iter_compiled_values(self.steps, compiled, image)
            return {i: y if i in self._whole_steps else y[self.units[i]] for i, y in outputs}

    def _get_source_step_index(self, index: int, side: int = 0) -> int:
        """Return the index of the input step of step `index`. `side` 1 is a skip connection."""
        return sampling.get_value_step(self.steps, self.steps[index].sources[side])

    def _has_mixed_input_layouts(self, index: int) -> bool:
        """Return whether step `index` sums inputs with different display shapes.

        A vector and flattened feature maps, for example, have different visible units.
        """
        return len({self.steps[i].display_shape for i in self.steps[index].sources}) > 1

    def _select_first_units(self) -> list[Array]:
        """Return each step's lowest unit indices, fewer if its weights are rendered as images."""
        counts = sampling.count_visible_units(self.steps)
        for group in sampling.group_shared_units(self.steps):
            for index in group if self._is_dense_on_pixels(group[0]) else ():
                counts[index] = min(counts[index], MAX_WEIGHT_IMAGE_UNITS)
        return [np.arange(count) for count in counts]

    def _is_dense_on_pixels(self, index: int) -> bool:
        """Return whether step `index` is a dense layer whose inputs are the raw pixels."""
        has_raw_input = all(
            step.role == "same" or isinstance(step.layer, Shuffle) for step in self.steps[1:index]
        )
        is_ranked = self._is_ranked and index == len(self.steps) - 1
        return self.steps[index].role == "dense" and has_raw_input and not is_ranked

    def _select_strongest_units(self, network: Network, samples: Array) -> list[Array]:
        """Select the units with the largest outputs on `samples`, after activation and pooling."""
        if sampling.has_large_input(self.steps):
            samples = samples[:MAX_LARGE_SAMPLE_COUNT]
        groups = {group[-1]: group for group in sampling.group_shared_units(self.steps)}
        counts, units = sampling.count_visible_units(self.steps), dict[int, Array]()
        images = np.zeros_like(samples[0]), *samples
        traces = (tracing.iter_step_values(self.steps, network, image) for image in images)
        with configure_numpy():
            for (index, baseline), *outputs in zip(*traces, strict=True):
                if index in groups:
                    changes = (np.abs(y - baseline).reshape(len(y), -1) for _, y in outputs)
                    strengths = np.sum([change.mean(axis=1) for change in changes], axis=0)
                    strongest = np.sort(sampling.select_top_indices(strengths, counts[index]))
                    units |= dict.fromkeys(groups[index], strongest)
        return [units[index] for index in range(len(self.steps))]

    def _has_weighted_sums(self, index: int) -> bool:
        return self.steps[index].role in {"conv", "dense"}

    def _compute_contributions(
        self, index: int, weight: Array, units: Array, values: StepValues, sums: bool
    ) -> dict[str, Any]:
        """Compute the link strengths of step `index` and, with `sums`, its largest terms."""
        step, source = self.steps[index], self._get_source_step_index(index)
        inputs, sources = values[source], self.units[source]
        if step.role == "conv":
            # A compiled network has only the output of the activation after the convolution.
            output = min(i for i in values if i >= index)
            if len(self.units[output]) != len(units) or values[output].shape[1:] != step.shape[:2]:
                return {}
            inputs, outputs = (
                values[i][self.units[i]] if i in self._whole_steps else values[i]
                for i in (source, output)
            )
            filters = self._select_filters(index, weight)
            return {"links": compute_conv_links(step, filters, inputs, outputs)}
        weight = weight[units]
        terms = {"terms": find_largest_terms(weight, inputs)} if sums else {}
        if index == len(self.steps) - 1 and isinstance(self.loss, CrossEntropy):
            weight = weight - weight.mean(axis=0)  # Softmax is invariant to a common offset.
        return {"links": compute_dense_links(weight, inputs, sources), **terms}

    def _select_filters(self, index: int, weight: Array) -> Array:
        """Return the filters between the visible units of a convolution: zeros across groups."""
        source = self._get_source_step_index(index)
        units, sources, group_size = self.units[index], self.units[source], weight.shape[1]
        group_count = self.steps[source].display_shape[-1] // group_size
        is_connected = units[:, None] // (len(weight) // group_count) == sources // group_size
        return np.where(is_connected[..., None, None], weight[units][:, sources % group_size], 0)

    def _collect_visible_weights(self, network: Network) -> list[dict[str, Array]]:
        """Return the weights between visible units, with `links` for an input of all ones."""
        described: list[dict[str, Array]] = [{}]
        for index, arrays in enumerate(tracing.get_step_arrays(self.steps, network)[1:], start=1):
            step, units = self.steps[index], self.units[index]
            source = self._get_source_step_index(index)
            sources, previous = self.units[source], self.steps[source]
            entry = {}
            if isinstance(step.layer, BatchNorm):
                affine = compute_scale_and_shift(arrays)
                entry = _select_constants(("times", "plus"), affine, step, units)
            elif isinstance(step.layer, Normalise):
                constants = step.layer.mean, step.layer.std
                entry = _select_constants(("mean", "std"), constants, step, units)
            elif step.role == "conv":
                filters = self._select_filters(index, arrays["weight"])
                entry = {"filters": filters, "links": filters.sum(axis=(2, 3))}
            elif step.role == "dense":
                weight = arrays["weight"][units]
                ones = np.ones(
                    (previous.display_shape[-1], *previous.display_shape[:-1]), weight.dtype
                )
                entry = {"links": compute_dense_links(weight, ones, sources)}
                if self._is_dense_on_pixels(index) and weight.size <= MAX_WEIGHT_IMAGE_VALUES:
                    entry["pictures"] = _quantise_weights(weight)
            if self._has_weighted_sums(index):
                entry["bias"] = arrays["bias"][units]
            described.append(entry)
        return described


def _select_constants(
    names: Sequence[str], arrays: Sequence[ArrayLike], step: DiagramStep, units: Array
) -> dict[str, Array]:
    """Return the values of `arrays` for `units`. Each has one value, or one for each channel."""
    return {
        name: np.broadcast_to(array, step.shape[-1]).reshape(step.display_shape[-1], -1)[units]
        for name, array in zip(names, arrays, strict=True)
    }


def _quantise_weights(weight: Array) -> Array:
    """Scale each unit's weights to integers from -7 to 7, which compress well."""
    weight = replace_non_finite(weight)
    return np.rint(7 * weight / (np.abs(weight).max(axis=1, keepdims=True) + 1e-30))
