"""Train the line network on one core, from generated rows.

Usage: python -m scripts.handwriting.train_reader SOURCES WORK
SOURCES has the files that `sources.py` reads. WORK caches the rows and a checkpoint, from which
the same command resumes. The fonts in `glyphs.py` must be installed.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from scipy.special import expit
from tqdm import tqdm

from core import nn
from core.common.arrays import Array
from core.common.files import write_atomically
from core.handwriting.line_network import (
    ALPHABET,
    COMB_LAYERS,
    COMB_WEIGHTS_PATH,
    HEIGHT,
    LAYERS,
    STEP,
    TRIMMED_STEPS,
    WEIGHTS_PATH,
)
from core.nn.ctc import BLANK, CTC, LabelSequences
from core.nn.fast.fused_executor import FusedExecutor
from core.nn.fast.optimisers import Adam
from core.nn.fast.tuning import configure_numpy

from .backgrounds import BackgroundLibrary
from .combs import CombRowGenerator
from .glyphs import GlyphLibrary, build_extended_library, build_glyph_library
from .irregular_rows import AllographRowGenerator, IrregularRowGenerator
from .rows import WIDTH, RowGenerator
from .sources import Split
from .train_digits import interpolate_weights


class PhaseSettings(NamedTuple):
    """The data and the learning rate schedule of one training phase."""

    name: str
    row_count: int
    build_library: Callable[[Path, Split, np.random.Generator], GlyphLibrary]
    generators: dict[type[RowGenerator], float]  # Each with its fraction of the rows.
    step_count: int
    warm_up_steps: int
    decay_steps: int
    learning_rate: float
    seed: int


PLAIN_PHASE = PhaseSettings(
    name="plain", row_count=100_000, seed=1,
    build_library=build_glyph_library, generators={RowGenerator: 1},
    step_count=20_000, warm_up_steps=300, decay_steps=12_000, learning_rate=0.003,
)  # fmt: skip
COMB_PHASE = PhaseSettings(
    name="combs", row_count=24_000, seed=3,
    build_library=build_glyph_library, generators={CombRowGenerator: 0.4, RowGenerator: 0.6},
    step_count=1_800, warm_up_steps=100, decay_steps=800, learning_rate=0.001,
)  # fmt: skip
IRREGULAR_PHASE = PhaseSettings(
    name="irregular", row_count=26_000, seed=5, build_library=build_extended_library,
    generators={IrregularRowGenerator: 0.35, AllographRowGenerator: 0.65},
    step_count=3_500, warm_up_steps=100, decay_steps=2_800, learning_rate=0.001,
)  # fmt: skip
VALIDATION_ROW_COUNT, BATCH_SIZE = 1_600, 32
PLAIN_WEIGHT_FRACTION = 0.3  # With 0, the irregular phase raises the loss on other rows.
WEIGHT_DECAY = 0.05
TICK_LOSS_WEIGHT = 0.5
MAX_CHARACTERS = WIDTH // 5  # Character centres are at least 5 pixels apart.
# The maximum distance in pixels between a character's centre and its CTC emission. This speeds
# up learning the alignment, and makes the outputs locate each character.
ALIGNMENT_TOLERANCE = 5
CHECKPOINT_INTERVAL = 500
# The x of each time step.
POSITIONS = STEP * (np.arange(TRIMMED_STEPS, WIDTH // STEP - TRIMMED_STEPS) + 0.5)
CLASS_COUNT = len(ALPHABET)


class RowDataset(NamedTuple):
    """Generated line images with their labels, character centres and backgrounds."""

    ink: Array  # (N, H, W)
    labels: Array  # (N, L)
    centres: Array  # (N, L)
    ticks: Array  # (N, positions): the target of the tick output, from 0 to 1.
    backgrounds: BackgroundLibrary

    def build_batch(self, indices: Array, rng: np.random.Generator) -> tuple[Array, LabelSequences]:
        """Return the inputs (H, W, 1, N) and the CTC targets of the rows at `indices`."""
        line_images = self.backgrounds.composite_rows(self.ink[indices], rng)
        max_length = np.count_nonzero(self.labels[indices], axis=1).max()
        allowed = (
            np.abs(POSITIONS[:, None, None] - self.centres[indices, :max_length].T)
            <= ALIGNMENT_TOLERANCE
        )
        x = np.ascontiguousarray(line_images.transpose(1, 2, 0)[:, :, None])
        return x, LabelSequences(self.labels[indices, :max_length].T, allowed)


def load_or_generate_rows(
    source_directory: Path, work_directory: Path, split: Split, phase: PhaseSettings
) -> RowDataset:
    """Load the rows of `split` and `phase` from `work_directory`, generating them if missing."""
    count = phase.row_count if split == "train" else VALIDATION_ROW_COUNT
    file = work_directory / f"{phase.name}-{split}-rows.npz"
    glyphs = phase.build_library(source_directory, split, np.random.default_rng(0))
    if not file.exists():
        rng = np.random.default_rng(phase.seed)
        ink = np.empty((count, HEIGHT, WIDTH), np.uint8)
        labels = np.zeros((count, MAX_CHARACTERS), int)
        centres = np.zeros((count, MAX_CHARACTERS))
        ticks = np.zeros((count, len(POSITIONS)), np.float32)
        row_types = [
            row_type
            for row_type, fraction in phase.generators.items()
            for _ in range(round(fraction * count))
        ]
        for n, row_type in enumerate(tqdm(row_types, split, mininterval=10)):
            row = row_type(glyphs, rng)
            ink[n], text, character_centres = row.generate_row()
            labels[n, : len(text)] = [ALPHABET.index(character) for character in text]
            centres[n, : len(text)] = character_centres
            distances = np.abs(POSITIONS[:, None] - row.ticks).min(axis=1, initial=np.inf)
            ticks[n] = np.interp(distances, [STEP / 2, ALIGNMENT_TOLERANCE], [1, 0])
        np.savez(file, ink=ink, labels=labels, centres=centres, ticks=ticks)
    backgrounds = BackgroundLibrary(count // 12, glyphs, np.random.default_rng(phase.seed + 1))
    return RowDataset(**np.load(file), backgrounds=backgrounds)


def evaluate_network(network: nn.Network, rows: RowDataset) -> str:
    """Return a summary of the CTC loss and the exact-match accuracy on `rows`."""
    executor, rng, losses, matches = FusedExecutor(network), np.random.default_rng(0), [], []
    for indices in np.arange(len(rows.ink)).reshape(-1, BATCH_SIZE):
        x, targets = rows.build_batch(indices, rng)
        z = executor.forward(x)[0, :, :CLASS_COUNT]
        losses += list(CTC().value(z, LabelSequences(targets.labels)))
        for path, labels in zip(z.argmax(axis=1).T, targets.labels.T, strict=True):
            decoded = path[(path != BLANK) & (np.diff(path, prepend=BLANK) != 0)]
            matches.append(np.array_equal(decoded, labels[labels != BLANK]))
    is_correct, has_ticks = np.array(matches), rows.ticks.any(axis=1)
    groups = {"without": is_correct[~has_ticks], "with": is_correct[has_ticks]}
    accuracies = [f"{g.mean():.1%} correct {name} ticks" for name, g in groups.items() if g.size]
    return ", ".join([f"loss {np.mean(losses):.3f}", *accuracies])


def compute_gradient(logits: Array, targets: LabelSequences, ticks: Array) -> Array:
    """Return the gradient of the CTC loss plus any tick cross-entropy with respect to `logits`.

    Args:
        logits: (positions, outputs, N).
        targets: The labels of the N rows.
        ticks: (N, positions).
    """
    d_classes = CTC().gradient(logits[:, :CLASS_COUNT], targets)
    d_ticks = TICK_LOSS_WEIGHT * (expit(logits[:, CLASS_COUNT:]) - ticks.T[:, None])
    return np.concatenate([d_classes, d_ticks], axis=1) / BATCH_SIZE


def train_phase(
    network: nn.Network, phase: PhaseSettings, source_directory: Path, work_directory: Path
) -> None:
    """Train `network` in place, resuming from any checkpoint in `work_directory`."""
    train = load_or_generate_rows(source_directory, work_directory, "train", phase)
    validation = load_or_generate_rows(source_directory, work_directory, "validation", phase)
    optimiser = Adam(network.weights, weight_decay=WEIGHT_DECAY)
    state = network.tensors() | {name: getattr(optimiser, name) for name in optimiser.state_names}
    checkpoint = work_directory / f"{phase.name}-checkpoint.safetensors"
    if checkpoint.exists():
        saved = safetensors.numpy.load_file(checkpoint)
        optimiser.steps = saved.pop("steps").item()
        for name, array in saved.items():
            state[name][...] = array

    executor, steps = FusedExecutor(network, np.random.default_rng(0)), phase.step_count
    with configure_numpy():
        for step in range(optimiser.steps + 1, steps + 1):
            rng = np.random.default_rng(step)
            indices = rng.integers(len(train.ink), size=BATCH_SIZE)
            x, targets = train.build_batch(indices, rng)
            d_logits = compute_gradient(executor.forward(x)[0], targets, train.ticks[indices])
            factor = min(step / phase.warm_up_steps, 1, (steps + 1 - step) / phase.decay_steps)
            gradient = executor.backward(np.ascontiguousarray(d_logits[None]))
            optimiser.step(gradient, phase.learning_rate * factor)
            if step % CHECKPOINT_INTERVAL == 0 or step == steps:
                with write_atomically(checkpoint) as temporary_path:
                    safetensors.numpy.save_file(state | {"steps": np.array([step])}, temporary_path)
                seconds = time.process_time()
                print(
                    f"step {step}, {seconds:.0f} s: {evaluate_network(network, validation)}",
                    flush=True,
                )


def add_tick_output(network: nn.Network) -> nn.Network:
    """Return a copy of `network` with an extra zero-initialised filter in its last layer."""
    extended, tensors = nn.Network(COMB_LAYERS, network.input_shape), network.tensors()
    for name, tensor in extended.tensors().items():
        tensor[tuple(map(slice, tensors[name].shape))] = tensors[name]
    return extended


def main(source_directory: Path, work_directory: Path) -> None:
    work_directory.mkdir(parents=True, exist_ok=True)
    network = nn.Network(LAYERS, (HEIGHT, WIDTH, 1)).initialise("he", np.random.default_rng(0))
    train_phase(network, PLAIN_PHASE, source_directory, work_directory)
    # Both shipped networks continue from the plain phase.
    comb_network = add_tick_output(network)
    train_phase(comb_network, COMB_PHASE, source_directory, work_directory)
    COMB_WEIGHTS_PATH.write_bytes(safetensors.numpy.save(comb_network.tensors()))
    row_network = nn.Network(LAYERS, network.input_shape)
    row_network.load(network.tensors())
    train_phase(row_network, IRREGULAR_PHASE, source_directory, work_directory)
    interpolate_weights(row_network, network, PLAIN_WEIGHT_FRACTION)
    WEIGHTS_PATH.write_bytes(safetensors.numpy.save(row_network.tensors()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
