import numpy as np
import pytest
import scipy

from core import nn
from core.data.dataset import Dataset, to_network_input
from core.data.examples import Examples
from core.data.mnist import load_mnist
from core.models.evaluation import Predictor
from core.models.model import load_model
from core.recipes.recipe import Recipe
from core.training.task import Task
from core.training.trainer import Trainer
from core.visualization import preview
from core.visualization.diagram.gradients import compute_gradient_norms
from core.visualization.diagram.outline import compute_layout
from core.visualization.preview import Preview, Snapshot, SnapshotRecorder, schedule_next_snapshot
from core.visualization.snapshot_embedding import compute_activations, project_activations
from tests.support.helpers import TINY_RECIPE

DIGITS = load_mnist().validation[:300]


def make_snapshot(done, positions=()):
    return Snapshot(
        done=done,
        epoch=done,
        frame={"numbers": ""},
        positions=np.ravel(positions).tolist(),
        explained_variance=1,
        predictions=[],
    )


def record_final_preview(recipe, data):
    trainer = Trainer(Task.from_recipe(recipe, data))
    recorder = SnapshotRecorder(trainer, Preview(), estimate=1)
    for _ in trainer:
        pass
    recorder.record_snapshot_if_due()
    return recorder.build_preview()


def test_activations_are_extracted_from_last_hidden_layer():
    network, x = load_model("cnn-20-50").network, to_network_input(DIGITS.images[:5])
    hidden, predictions = compute_activations(network, [x])
    *_, expected, scores = nn.trace(network, x).values
    assert hidden == pytest.approx(expected.T, abs=1e-3)
    assert predictions.tolist() == scores.argmax(axis=0).tolist()


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_snapshot_positions_are_principal_components_at_constant_scale(scale):
    activations = load_model("quick-cnn").extract_features(DIGITS.images)
    positions, explained_variance = project_activations(scale * activations)
    left, singular_values, _ = scipy.linalg.svd(activations - activations.mean(axis=0), False)
    expected = left[:, :2] * singular_values[:2]
    expected *= 100 / np.sqrt(np.square(expected).sum(axis=1).mean())
    assert np.abs(np.reshape(positions, (-1, 2))) == pytest.approx(np.abs(expected), abs=3)
    variances = singular_values**2
    assert explained_variance == pytest.approx(variances[:2].sum() / variances.sum(), rel=1e-3)


@pytest.mark.parametrize("value", [0, 0.1, np.nan, np.inf])
def test_constant_activations_are_projected_to_origin(value):
    assert project_activations(np.full((7, 5), value, np.float32)) == ([0] * 14, 0)


def test_snapshots_from_separate_slices_are_aligned():
    positions = np.random.default_rng(0).integers(-100, 100, (50, 2))
    rotated, reflected = positions @ [[0, 1], [-1, 0]], positions * [-1, 1]
    replay = Preview()
    for snapshots in [
        [make_snapshot(0, positions)],
        [],  # A slice need not take one.
        [make_snapshot(0.5, rotated), make_snapshot(0.6, reflected)],
        [make_snapshot(0.6, -positions)],
    ]:
        replay = replay.merge_snapshots(Preview(snapshots=snapshots))
    assert [x.positions for x in replay.snapshots] == [positions.ravel().tolist()] * 3


def test_head_on_frozen_layers_separates_classes_that_differ_in_low_variance_direction():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    images = np.full((400, 4, 4, 1), 128, np.uint8)
    images[:, :3, 0] = rng.integers(256, size=(400, 3, 1))
    images[:, 3, 3, 0] = 60 * labels
    examples = Examples.from_arrays(images, labels)
    data = Dataset("noise", ("a", "b"), "resize_dark", 100, examples, examples[:0])
    layers = nn.Flatten(), nn.Dense(32), nn.Dense(2)
    recipe = Recipe(layers=layers, frozen_layer_count=2, rate=0.05, epochs=30)
    result = record_final_preview(recipe, data)
    (snapshot,), labels = result.snapshots, np.array(result.scene.labels)
    assert snapshot.predictions == labels.tolist() and result.scene.layer_title == "output layer"
    x = np.array(snapshot.positions[::2])
    lower, upper = sorted([x[labels == 0], x[labels == 1]], key=np.mean)
    assert lower.max() < upper.min()


def test_frozen_steps_are_sent_once_with_scene():
    layers = nn.Conv(4, 3), nn.Residual([nn.ReLU()]), nn.Flatten(), nn.Dense(10)
    recipe = TINY_RECIPE.replace(layers=layers, frozen_layer_count=2, train_size=100)
    result = record_final_preview(recipe, load_mnist())
    frame, frozen = result.snapshots[0].frame["tree"], result.scene.packed["frozenFrame"]["tree"]
    assert frame["firstStep"] == 4
    assert frame["steps"][:4] == frame["weights"][:4] == [{}] * 4
    assert all("values" in step for step in [*frozen["steps"][:4], frame["steps"][-1]])
    assert "filters" in frozen["weights"][1]


def test_oversized_frame_keeps_every_step_without_arithmetic(monkeypatch):
    recipe = TINY_RECIPE.replace(train_size=100)
    full = record_final_preview(recipe, load_mnist()).snapshots[0].frame
    monkeypatch.setattr(preview, "MAX_FRAME_BYTES", len(full["numbers"]) - 1)
    reduced = record_final_preview(recipe, load_mnist()).snapshots[0].frame
    assert len(reduced["numbers"]) < len(full["numbers"]) and not reduced["tree"]["sums"]
    has_values = [["values" in x for x in frame["tree"]["steps"]] for frame in (full, reduced)]
    assert has_values[0] == has_values[1]


def test_gradient_norms_inside_residual_block_match_chain_rule():
    block = nn.Residual([nn.Dense(4), nn.Dense(3)], [nn.Dense(3)])
    network = nn.Network([nn.Dense(5), block, nn.Dense(2)], (6,)).initialise()
    weights, rng = network.tensors(), np.random.default_rng(0)
    x, d_output = rng.normal(size=(6, 8)), rng.normal(size=(2, 8))
    d_sum = weights["2.weight"].T @ d_output
    d_inner = weights["1.layers.1.weight"].T @ d_sum
    d_first = weights["1.layers.0.weight"].T @ d_inner + weights["1.shortcut.0.weight"].T @ d_sum
    deltas = d_first, d_inner, d_sum, d_sum, d_sum, d_output
    steps = compute_layout(network.layers, network.input_shape)
    assert compute_gradient_norms(steps, network, 1, x, lambda _: d_output) == pytest.approx(
        [0, *(np.linalg.norm(delta, axis=0).mean() for delta in deltas)]
    )


def test_recording_previews_does_not_change_weights():
    recorded_trainer, control_trainer = (
        Trainer(Task.from_recipe(TINY_RECIPE, load_mnist())) for _ in range(2)
    )
    recorder = SnapshotRecorder(recorded_trainer, Preview(), estimate=1000)
    for _ in zip(recorded_trainer, control_trainer, strict=True):
        recorder.record_snapshot_if_due()
    assert np.array_equal(recorded_trainer.network.weights, control_trainer.network.weights)
    recorded_preview = recorder.build_preview()
    accuracy = np.mean(
        np.equal(recorded_preview.snapshots[-1].predictions, recorded_preview.scene.labels)
    )
    assert accuracy == pytest.approx(
        Predictor(recorded_trainer.network)
        .evaluate_examples(recorder.examples, control_trainer.loss)
        .accuracy
    )

    # The last layer's gradient is the probabilities minus the one-hot target.
    gradient_examples = recorder.examples[: preview.GRADIENT_IMAGE_COUNT]
    class_probabilities = control_trainer.loss.probabilities(
        Predictor(control_trainer.network).compute_outputs(gradient_examples.images)
    ).T
    expected = np.linalg.norm(
        class_probabilities - np.eye(10)[gradient_examples.labels], axis=1
    ).mean()
    assert recorded_preview.snapshots[-1].frame["tree"]["gradients"][-1] == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("cost, estimate", [(0.03, 3), (0.005, 2), (0.5, 1200), (1, 100)])
def test_snapshot_cost_does_not_exceed_time_budget(cost, estimate):
    done, snapshot_count = 0, 0
    while done < 1:
        done, snapshot_count = schedule_next_snapshot(done, cost, estimate), snapshot_count + 1
    assert (
        preview.MIN_SNAPSHOTS
        <= snapshot_count
        <= 1 + preview.MAX_OVERHEAD_FRACTION * estimate / cost
    )


def test_long_replay_is_downsampled_and_preserves_endpoints():
    replay = Preview()
    for done in np.linspace(0, 1, 100):
        replay = replay.merge_snapshots(Preview(snapshots=(make_snapshot(done),)))
    retained_fractions = [snapshot.done for snapshot in replay.snapshots]
    assert (len(retained_fractions), retained_fractions[0], retained_fractions[-1]) == (
        preview.MAX_SNAPSHOTS,
        0,
        1,
    )
    assert np.diff(retained_fractions).max() < 0.2


def test_snapshot_predicts_with_current_batch_norm_statistics():
    layers = nn.Flatten(), nn.Dense(32), nn.BatchNorm(), nn.ReLU(), nn.Dense(10)
    trainer = Trainer(Task.from_recipe(TINY_RECIPE.replace(layers=layers), load_mnist()))
    for _ in trainer:
        if trainer.steps_done >= 10:
            break
    trainer.network.statistics[2]["running_mean"][:] = 1000
    recorder = SnapshotRecorder(trainer, Preview(), estimate=1)
    recorder.record_snapshot_if_due()
    assert np.mean(recorder.snapshots[0].predictions == recorder.examples.labels) > 0.5
    assert (trainer.network.statistics[2]["running_mean"] == 1000).all()
