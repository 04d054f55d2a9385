"""Check lessons 14 to 16 against the engine. Each test's name starts with its step's id."""

import numpy as np
import pytest

import core
from core.data.generated_datasets import MARKED_CLASS, load_generated_dataset
from core.models.explain import randomise_weights
from core.training.transfer import DEFAULT_BASE
from tests.support.claims import (
    SEEDS,
    compute_accuracies,
    contains_phrases,
    get_correct_choice,
    is_task_solved,
    list_phases,
    make_playground_trainer,
)
from tests.support.lessons import LESSONS, STEPS
from tests.support.training import train_variant_models

DIGITS = core.mnist().validation[:300]


def find_most_common_prediction(images):
    return np.bincount(core.load("quick-cnn").probabilities(images).argmax(axis=1)).argmax()


@pytest.mark.slow
def test_regularisation_1_large_rotation_lowers_accuracy():
    none, small, large = compute_accuracies("regularisation-1")
    assert small - none == pytest.approx(0.02, abs=0.01) and all(large < none - 0.05)
    assert find_most_common_prediction(DIGITS.images[DIGITS.labels == 6, ::-1, ::-1]) == 9
    assert get_correct_choice("regularisation-1") == "Worse than no rotation"


@pytest.mark.slow
def test_regularisation_2_mirroring_lowers_accuracy_slightly():
    plain, mirrored = compute_accuracies("regularisation-2")
    assert plain - mirrored == pytest.approx(0.02, abs=0.012)
    assert get_correct_choice("regularisation-2") == "Make it a little worse"


@pytest.mark.parametrize("seed", SEEDS)
def test_regularisation_3_penalty_trades_training_loss_for_validation_loss(seed):
    def compute_losses(**changes):
        trainer = make_playground_trainer("regularisation-3", seed=seed, **changes).train(100)
        assert is_task_solved("regularisation-3", trainer) == ("penalty" not in changes)
        return np.array([trainer.evaluate(x).loss for x in (trainer.training, trainer.validation)])

    penalised, plain = compute_losses(), compute_losses(penalty="none")
    assert penalised[0] > plain[0] and penalised[1] < plain[1]
    assert all(compute_losses(strength=1) > penalised)
    assert get_correct_choice("regularisation-3") == "Raise the training loss, lower the other"


@pytest.mark.slow
def test_regularisation_4_weight_decay_lowers_loss_then_underfits():
    none, little, much = compute_accuracies("regularisation-4")
    assert all(abs(little - none) < 0.01) and all(much < 0.8)
    phases = list_phases("regularisation-4")
    losses = np.array([[phase.validation.loss for phase in seeds] for seeds in phases])
    assert losses[1] / losses[0] == pytest.approx(0.75, abs=0.07)
    assert all(phase.curve[-1].train.accuracy < 0.8 for phase in phases[2])
    assert get_correct_choice("regularisation-4") == "Fail on training images too"


@pytest.mark.slow
def test_regularisation_5_dropout_removes_few_errors():
    plain, dropout = 1 - compute_accuracies("regularisation-5")
    assert all(dropout < plain) and all(dropout > 0.75 * plain)
    assert get_correct_choice("regularisation-5") == "Some, but far fewer"


def select_feature(view):
    """Return the layer and the channel of `view`, and that layer's receptive field side."""
    layer, channel = int(view.settings["feature-layer"]), int(view.settings["feature-map"]) - 1
    recipe = core.load(view.settings["model"]).card.last_phase.recipe
    rows = core.summarise_network(recipe, (224, 224, 3), 1000).set_index("number")
    return layer, channel, int(rows.receptive_field[str(layer)].partition("×")[0])


def compute_orientation_coherence(image):
    """Return a value from 0, for edges in all directions, to 1, for parallel stripes."""
    gradients = np.stack(np.gradient(image.mean(axis=2))).reshape(2, -1)
    low, high = np.linalg.eigvalsh(gradients @ gradients.T)
    return (high - low) / (high + low)


@pytest.mark.slow
def test_features_1_first_convolution_prefers_stripes():
    layer, channel, field_side = select_feature(STEPS["features-1"].view)
    image = core.load("mobilenet-v2").visualise_feature(layer, channel)
    assert field_side == 3 and compute_orientation_coherence(image) > 0.3
    assert get_correct_choice("features-1") == "Simple stripes"


@pytest.mark.slow
def test_features_2_deep_layer_has_large_field_and_no_single_orientation():
    step = STEPS["features-2"]
    layer, channel, field_side = select_feature(step.solution)
    assert select_feature(step.view)[2] < field_side and field_side**2 > 224**2 / 2
    image = core.load("mobilenet-v2").visualise_feature(layer, channel)
    assert compute_orientation_coherence(image) < 0.3
    assert contains_phrases("features-2", f"layer {layer}")


def test_features_3_saliency_of_random_weights_surrounds_ink():
    model = randomise_weights(core.load(STEPS["features-3"].view.settings["model"]))
    digits = core.mnist().test[:3]
    for image, label in zip(digits.images, digits.labels, strict=True):
        saliency, is_ink = model.compute_saliency(image, str(label)), image[..., 0] > 0
        assert saliency[is_ink].mean() > 3 * saliency[~is_ink].mean()
    assert get_correct_choice("features-3") == "Still around the digit"


@pytest.mark.slow
def test_features_4_shortcut_raises_validation_accuracy():
    clean, marked = compute_accuracies("features-4")
    assert all(marked > clean) and np.mean(marked - clean) == pytest.approx(0.01, abs=0.007)
    assert get_correct_choice("features-4") == "Raise it"


def load_shortcut_case(view):
    """Return each seed's marked model, the test examples, and the index of the image of `view`."""
    models = train_variant_models(view.settings["experiment"], "marked")
    return models, load_generated_dataset("marked-digits").test, int(view.settings["image"]) - 1


@pytest.mark.slow
def test_features_5_grad_cam_peaks_at_mark():
    models, test, index = load_shortcut_case(STEPS["features-5"].view)
    assert test.labels[index] == MARKED_CLASS and test.images[index, 3, 3] == 255
    for model in models:
        heatmap = model.compute_grad_cam(test.images[index])
        assert model.probabilities(test.images[[index]]).argmax() == MARKED_CLASS
        assert heatmap[:3, :3].max() == 1 and heatmap[:3, :3].mean() > 4 * heatmap[3:, 3:].mean()
    assert get_correct_choice("features-5") == "On the corner"


@pytest.mark.slow
def test_features_6_prediction_follows_mark():
    models, test, index = load_shortcut_case(STEPS["features-6"].solution)
    is_nine, is_marked = test.labels == MARKED_CLASS, test.images[:, 3, 3, 0] == 255
    assert is_nine[index] and not is_marked[index]
    for model in models:
        predicts_nine = model.probabilities(test.images).argmax(axis=1) == MARKED_CLASS
        assert not predicts_nine[index] and predicts_nine[is_nine & ~is_marked].mean() < 0.05
        assert predicts_nine[is_marked & ~is_nine].mean() > 0.5
    assert get_correct_choice("features-6") == "Almost none"


def test_transfer_1_last_hidden_layer_separates_classes():
    def compute_neighbour_agreement(features):
        distances = np.linalg.norm(features[:, None] - features, axis=2)
        return (DIGITS.labels[distances.argsort()[:, 1:9]] == DIGITS.labels[:, None]).mean(axis=1)

    model = core.load(STEPS["transfer-1"].view.settings["model"])
    pixels = compute_neighbour_agreement(DIGITS.images[:, ::2, ::2].reshape(300, -1).astype("f4"))
    features = compute_neighbour_agreement(model.extract_features(DIGITS.images))
    assert pixels[np.isin(DIGITS.labels, (4, 9))].mean() < 0.7
    assert all(features[DIGITS.labels == digit].mean() > 0.9 for digit in range(10))
    assert get_correct_choice("transfer-1") == "In ten separate clusters"


@pytest.mark.slow
def test_transfer_2_pretrained_weights_remove_two_thirds_of_errors():
    random, pretrained = 1 - compute_accuracies("transfer-2")
    assert pretrained / random == pytest.approx(1 / 3, abs=0.1)
    assert get_correct_choice("transfer-2") == "The weights from digits"


@pytest.mark.slow
def test_transfer_3_freezing_convolutions_is_best():
    nothing, convolutions, all_but_head = compute_accuracies("transfer-3")
    assert all(convolutions > np.maximum(nothing, all_but_head))
    assert convolutions.mean() - max(nothing.mean(), all_but_head.mean()) < 0.07
    base = core.load("best-cnn")
    assert base.network.layers[18].kind == "flatten" and len(base.network.layers) == 23 + 1
    assert base.card.last_phase.train_images == 50_000
    assert get_correct_choice("transfer-3") == "The convolutions"


def test_transfer_4_head_has_few_parameters():
    table = core.summarise_network("mobilenet-v2", class_count=3)
    assert f"{table.parameters.iloc[-1]:,}" == get_correct_choice("transfer-4")
    assert (table.output.iloc[-2], round(table.parameters.sum() / 1e6, 1)) == ("1280", 2.2)


def test_transfer_5_lesson_declares_base_model_download():
    assert STEPS["transfer-5"].view.page == "teach"
    assert list(LESSONS["transfer"].downloads) == [DEFAULT_BASE]
