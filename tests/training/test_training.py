import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.models.analysis import SHIFTS, PredictionSet, measure_robustness
from core.models.evaluation import predict_probabilities
from core.models.metadata import Metrics
from core.models.model import load_model
from core.models.tables import find_differing_settings, format_history_csv
from core.nn.activations import Tanh
from core.nn.batch_norm import BatchNorm
from core.nn.conv import Conv
from core.nn.dense import Dense, Flatten
from core.nn.dropout import Dropout
from core.nn.fast import data_parallel
from core.recipes.presets import PRESETS
from core.teaching.diagnosis import compute_confidence_interval, diagnose_run
from core.training import estimate
from core.training.history import compute_history_schedule
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train
from tests.support.helpers import TINY_RECIPE, encode_zip, make_shape_files
from tests.support.random_networks import create_noise_dataset

BATCH_NORM_RECIPE = TINY_RECIPE.replace(
    layers=[Conv(filters=4, stride=2), BatchNorm(), Tanh(), Flatten(), Dense(units=10)],
    optimiser="momentum",
    batch_size=32,
    train_size=32 * 8 + 1,
)


def test_learning_rate_change_is_recorded_once():
    trainer, epochs = Trainer(Task.from_recipe(TINY_RECIPE, load_mnist())), []
    for rates in [0.1, 0.2, 0.2], [0.2], [0.3, 0.2], [0.4]:
        next(trainer)
        epochs.append(trainer.epoch)
        for learning_rate in rates:
            trainer.set_learning_rate(learning_rate)
    assert trainer.rate_changes == [(epochs[0], 0.2), (epochs[3], 0.4)]


@pytest.mark.parametrize("tick", [0.001, 0.0156])
def test_time_estimate_excludes_cpu_wait(tick, monkeypatch):
    steps = []  # Each takes 5 ms of CPU time and 20 ms of wall-clock time.
    clocks = SimpleNamespace(
        perf_counter=lambda: 0.02 * len(steps),
        thread_time=lambda: 0.005 * len(steps) // tick * tick,
    )
    monkeypatch.setattr(estimate, "time", clocks)
    assert estimate._measure_best_time(lambda: steps.append(1)) == pytest.approx(0.005, rel=0.2)


@pytest.mark.parametrize("epochs", [1, 7, 60, 1000])
@pytest.mark.parametrize("size, batch", [(3, 64), (500, 10), (50_000, 64), (50_000, 1024)])
def test_history_starts_early_for_any_run_length(epochs, size, batch):
    steps, _ = compute_history_schedule(TINY_RECIPE.replace(epochs=epochs, batch_size=batch), size)
    total = epochs * -(-size // batch)
    assert steps == sorted(set(steps))
    assert steps[-1] == total
    assert min(20, total) <= len(steps) < 120
    assert steps[0] * min(batch, size) < 13_000


@pytest.fixture
def forced_data_parallelism(monkeypatch):
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_STEP", 1)
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_RUN", 1)


@pytest.mark.parametrize("name, min_accuracy", [("quick-cnn", 0.988), ("quick-mlp", 0.97)])
def test_quick_presets_reach_minimum_accuracy(name, min_accuracy):
    metadata = train(PRESETS[name]).card
    assert metadata.last_phase.validation.accuracy >= min_accuracy
    assert len(metadata.curve) > 20
    assert (metadata.last_phase.outcome, diagnose_run(metadata)) == ("finished", [])


@pytest.mark.parametrize("count", [1, 2])
def test_same_seed_produces_identical_weights(count, forced_data_parallelism):
    layers = (*BATCH_NORM_RECIPE.layers[:-1], Dropout(), Dense(units=10))
    recipe = BATCH_NORM_RECIPE.replace(layers=layers, augmentation={"shift": 2})
    first, repeated, other = (
        train(recipe.replace(seed=s), cores=count).network.weights for s in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_data_parallel_training_matches_single_core_with_batch_norm(forced_data_parallelism):
    trainer = Trainer(Task.from_recipe(BATCH_NORM_RECIPE, load_mnist()), cores=2)
    ((replica, _),) = trainer._passes.replicas
    list(trainer)
    parallel_tensors = finish_training(trainer, "").network.tensors()
    assert replica.process.poll() is not None
    for name, expected in train(BATCH_NORM_RECIPE).network.tensors().items():
        np.testing.assert_allclose(parallel_tensors[name], expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["cross_entropy", "quadratic"])
def test_divergence_retains_finite_weights_and_reports_learning_rate(loss):
    model = train(TINY_RECIPE.replace(optimiser="sgd", rate=1e5, loss=loss))
    assert model.card.last_phase.outcome == "diverged"
    assert np.isfinite(
        predict_probabilities(load_model(model.to_bytes()), load_mnist().test.images[:9])
    ).all()
    assert "rate is probably too high" in diagnose_run(model.card)[0].advice


def test_diverged_run_restores_last_finite_weights():
    trainer = Trainer(Task.from_recipe(TINY_RECIPE.replace(optimiser="sgd"), load_mnist()))
    next(progress for progress in trainer if progress.history_entry and progress.images_done)
    finite_weights = trainer.network.weights.copy()
    trainer.set_learning_rate(1e5)
    for progress in trainer:
        finite_weights = (
            trainer.network.weights.copy() if progress.history_entry else finite_weights
        )
    assert trainer.outcome == "diverged"
    assert np.array_equal(trainer.network.weights, finite_weights)


def test_reported_loss_excludes_smoothing_and_weight_decay():
    model = train(TINY_RECIPE.replace(label_smoothing=0.3, weight_decay=0.1))
    test = load_mnist().test[:500]
    class_probabilities = predict_probabilities(model, test.images)[np.arange(500), test.labels]
    assert model.card.last_phase.test.loss == pytest.approx(
        -np.log(class_probabilities).mean(), 1e-4
    )


def test_stop_and_learning_rate_change_are_recorded():
    trainer = Trainer(Task.from_recipe(TINY_RECIPE.replace(schedule="constant"), load_mnist()))
    list(itertools.islice(trainer, 4))
    trainer.set_learning_rate(0.5)
    next(trainer)
    phase = finish_training(trainer, "early").card.last_phase
    assert (phase.outcome, phase.last_learning_rate, phase.curve[-1].rate) == ("stopped", 0.5, 0.5)
    assert 0 < phase.rate_changes[0][0] < phase.curve[-1].epoch < 1


@pytest.mark.parametrize(
    "changes, titles",
    [
        ({"rate": 1e-8}, ["Not learning"]),
        ({"rate": 2e-4, "schedule": "constant"}, ["Still improving"]),
        ({"train_size": 200, "epochs": 60}, ["Overfitting"]),
    ],
)
def test_diagnose_returns_expected_findings(changes, titles):
    assert [
        finding.title for finding in diagnose_run(train(TINY_RECIPE.replace(**changes)).card)
    ] == titles


def test_zero_initialisation_is_diagnosed_only_with_a_hidden_layer():
    recipe = TINY_RECIPE.replace(initialisation="zeros")
    assert [x.title for x in diagnose_run(train(recipe).card)] == ["Zero initialisation"]
    head_only = recipe.replace(layers=[Flatten(), Dense(units=10)], rate=1e-9, optimiser="sgd")
    assert "Zero initialisation" not in [x.title for x in diagnose_run(train(head_only).card)]


def test_diagnose_reports_dead_units_first():
    # At this rate the end of the curve, and so any further finding, depends on BLAS's rounding.
    assert (
        diagnose_run(train(TINY_RECIPE.replace(rate=0.3, train_size=20_000)).card)[0].title
        == "Dead ReLUs"
    )


def test_confidence_interval_matches_scipy():
    from scipy.stats import binomtest

    expected = binomtest(9900, 10_000).proportion_ci(method="wilson")
    assert compute_confidence_interval(
        Metrics(loss=0, accuracy=0.99, count=10_000)
    ) == pytest.approx(expected)


@pytest.mark.slow
def test_fine_tuning_adds_classes_and_reports_initial_and_final_accuracy():
    data, base = load_data({"shapes.zip": encode_zip(make_shape_files())}), load_model("cnn-20-50")
    original_weights = base.network.weights.copy()
    trainer = Trainer(
        Task.from_recipe(
            PRESETS["quick-cnn"].replace(epochs=60, rate=0.002), data, base, head="extend"
        )
    )
    list(trainer)
    metadata = load_model(finish_training(trainer, "tuned").to_bytes()).card
    assert metadata.classes == (*"0123456789", "circle", "square", "triangle")
    assert metadata.last_phase.test_before.accuracy == 0 < 0.7 < metadata.last_phase.test.accuracy
    assert metadata.last_phase.original_test[0].accuracy == pytest.approx(
        base.card.last_phase.test.accuracy, abs=2e-4
    )
    assert metadata.curve[-1].epoch == 80
    assert np.array_equal(base.network.weights, original_weights)


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("shape", [(8, 8, 1), (64, 64, 3)])
def test_presets_adapt_to_other_input_shapes(name, shape):
    model = train(
        PRESETS[name].adapt_to_dataset(shape, 3).replace(epochs=1),
        create_noise_dataset(shape, 5, classes=3),
    )
    assert (model.card.last_phase.outcome, model.network.plans[-1].output_shape) == (
        "finished",
        (3,),
    )


def test_analysis_matches_metrics_and_cnn_is_more_shift_robust():
    mlp, test = load_model("mlp-128-64"), load_mnist().test
    predictions = PredictionSet.from_model(mlp, test)
    assert predictions.compute_confusion_matrix().trace() / 1e4 == pytest.approx(
        mlp.card.last_phase.test.accuracy, abs=2e-4
    )
    assert (
        predictions.compute_confusion_matrix().sum(axis=1).tolist()
        == np.bincount(test.labels).tolist()
    )
    assert len(predictions.find_cell_examples(4, 9)) == predictions.compute_confusion_matrix()[4, 9]
    assert (np.diff(predictions.confidences[predictions.find_misclassified_indices()]) <= 0).all()
    mlp_accuracy, cnn_accuracy = (
        measure_robustness(m, test)[0][SHIFTS.index(3)] for m in (mlp, load_model("cnn-20-50"))
    )
    assert cnn_accuracy > mlp_accuracy + 0.15


def test_tables_report_differences_and_history():
    metadata_list = [
        train(TINY_RECIPE.replace(rate=learning_rate)).card for learning_rate in (0.01, 0.02)
    ]
    assert find_differing_settings(metadata_list, dict(enumerate(metadata_list))) == {
        "rate": ["0.01", "0.02"]
    }
    rows = np.genfromtxt(
        format_history_csv(metadata_list[0]).splitlines(), delimiter=",", names=True
    )
    assert rows["validation_loss"].tolist() == [
        point.validation.loss for point in metadata_list[0].curve
    ]
