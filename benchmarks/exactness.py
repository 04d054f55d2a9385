"""Compare the engine with PyTorch on the same weights and batches. A mismatch fails the run."""

import itertools
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import DTypeLike
from PIL import Image

import core
from core import nn
from core.common.arrays import Array, Shape
from core.data.dataset import to_network_input
from core.data.mnist import ASSETS, load_mnist
from core.images.samples import load_sample_image
from core.models.evaluation import Predictor
from core.models.exports.pytorch import generate_pytorch_script
from core.models.interpretability.attribution import list_spatial_layers
from core.models.model import DIGIT_MODELS, Model, load_model
from core.nn.fast.fused_executor import FusedExecutor
from core.nn.fast.inference.operations import Layout
from core.nn.fast.inference.program import CompiledNetwork
from core.nn.fast.optimisers import OPTIMISERS
from core.nn.losses import LOSSES, one_hot
from core.nn.network import Network
from core.nn.schedules import SCHEDULES
from core.recipes.layer_paths import LayerPath
from core.recipes.recipe import Recipe
from core.training.task import Task
from core.training.trainer import Trainer
from tests.support.random_networks import (
    create_noise_dataset,
    create_untrained_model,
    generate_cnn_recipe,
    generate_edge_case_layers,
    generate_residual_layers,
)

from . import peer
from .common import ROOT, print_heading

STEPS, BATCH_SIZE = 20, 16


def compute_relative_error(actual: Array, expected: torch.Tensor) -> float:
    """Return the norm of `actual - expected`, divided by the norm of `expected`."""
    reference = expected.detach().numpy()
    return float(np.linalg.norm(actual - reference) / np.linalg.norm(reference))


def compare_training(recipe: Recipe, shape: Shape, dtype: DTypeLike) -> list[float]:
    """Train `recipe` in the engine and in PyTorch, and return the relative errors.

    The errors are those of the first outputs, the first gradients and the final weights.
    """
    rng = np.random.default_rng(recipe.seed)
    network = Network(recipe.layers, shape, dtype).initialise("xavier", rng)
    network.weights += rng.normal(0, 0.01, network.weights.shape)  # No bias is exactly zero.
    class_count = network.plans[-1].output_shape[0]
    examples = create_noise_dataset(shape, STEPS * BATCH_SIZE, class_count, recipe.seed).pool
    reference, executor = peer.TorchTrainer(recipe, network, examples), FusedExecutor(network, rng)
    optimiser = OPTIMISERS[recipe.optimiser](network.weights, recipe.momentum, recipe.weight_decay)
    errors = []
    for step in range(STEPS):
        batch = slice(step * BATCH_SIZE, (step + 1) * BATCH_SIZE)
        x = to_network_input(examples.images[batch]).astype(dtype)
        targets = one_hot(examples.labels[batch], class_count, recipe.label_smoothing)
        outputs = executor.forward(x).copy()
        gradient = executor.backward(LOSSES[recipe.loss].gradient(outputs, targets) / BATCH_SIZE)
        expected_outputs = reference.train_step(
            reference.x[batch], reference.labels[batch], recipe.rate
        )
        if step == 0:
            expected = torch.cat([p.grad.reshape(-1) for p in reference.module.parameters()])
            errors += [
                compute_relative_error(outputs.T, expected_outputs),
                compute_relative_error(gradient, expected),
            ]
        optimiser.step(gradient, recipe.rate)
    state, tensors = reference.module.state_dict(), network.tensors()
    expected = torch.cat([state[name].reshape(-1) for name in tensors])
    return [
        *errors,
        compute_relative_error(np.concatenate(list(tensors.values()), axis=None), expected),
    ]


def check_random_networks() -> None:
    """Assert that 72 random networks, a third of them residual, match PyTorch in both dtypes."""
    cases = []
    settings = itertools.cycle(itertools.product(OPTIMISERS, LOSSES, (0, 0.01), (0, 0.125)))
    for seed, (optimiser, loss, decay, smoothing) in zip(range(72), settings, strict=False):
        layers, shape = generate_edge_case_layers(seed)
        if seed % 9 == 0:  # Large enough for the Fourier and Winograd methods.
            large, shape = generate_cnn_recipe(seed)
            layers = list(large.layers)
        values: dict[str, object] = {
            "layers": layers,
            "optimiser": optimiser,
            "loss": loss,
            "seed": seed,
        }
        values |= {"weight_decay": decay, "label_smoothing": smoothing, "rate": 0.001}
        cases.append((Recipe.parse(values), shape))
    # In float32, rounding can flip a ReLU or change a pooling argmax, and Adam turns a gradient
    # that is pure rounding into a full step. Float64 shows that nothing else differs.
    for dtype, tolerances in (np.float64, [1e-10, 1e-6, 1e-6]), (np.float32, [1e-4, 1e-2, 5e-2]):
        errors = np.array([compare_training(recipe, shape, dtype) for recipe, shape in cases])
        for name, column in zip(("outputs", "gradients", "weights"), errors.T, strict=True):
            print(
                f"{dtype.__name__} {name:10} median {np.median(column):.1e}  worst"
                f" {column.max():.1e}"
            )
        np.testing.assert_array_less(errors.max(axis=0), tolerances)
        np.testing.assert_array_less(np.median(errors, axis=0), 1e-5)


def load_exported_script(model: Model) -> dict[str, Any]:
    """Execute `model`'s PyTorch script, load its weights, and return the script's namespace."""
    namespace: dict[str, Any] = {}
    exec(generate_pytorch_script(model), namespace)
    namespace["network"].load_state_dict(safetensors.torch.load(model.to_bytes()))
    return namespace


def run_script(script: Path, *arguments: str | Path) -> str:
    """Run the Python `script` with `arguments`, and return its standard output."""
    return subprocess.check_output([sys.executable, script, *arguments], text=True)


def check_exported_predictions() -> None:
    """Assert that each pretrained model's PyTorch script gives the same probabilities."""
    images = load_mnist().test.images[:500]
    for source in (*DIGIT_MODELS, ROOT / "tests/fixtures/format-1.safetensors"):
        model = load_model(source)
        expected = load_exported_script(model)["probabilities"](peer.convert_to_tensor(images))
        difference = compute_relative_error(model.probabilities(images), expected)
        print(f"{model.card.name:16} through its PyTorch script: error {difference:.1e}")
        np.testing.assert_array_less(difference, 1e-4)


def check_residual_inference() -> None:
    """Assert that both inference layouts match the exported scripts of random residual networks."""
    errors = []
    for seed in range(24):
        layers, shape = generate_residual_layers(seed)
        recipe = Recipe(layers=(nn.Normalise(mean=(0.5,), std=(0.25,)), *layers), seed=seed)
        model = create_untrained_model(recipe, shape)
        images = create_noise_dataset(shape, BATCH_SIZE, seed=seed).pool.images
        module, x = load_exported_script(model)["network"], peer.convert_to_tensor(images)
        expected = peer.predict_batches(module, x, BATCH_SIZE)
        for outputs in (
            Predictor(model.network).compute_outputs(images),
            CompiledNetwork(model.network, Layout.CHANNELS_LAST).forward(to_network_input(images)),
        ):
            errors.append(compute_relative_error(outputs.T, expected))
    print(f"Residual networks through their PyTorch scripts: worst error {max(errors):.1e}")
    np.testing.assert_array_less(errors, 1e-4)


def compare_attribution(model: Model, image: Array, path: LayerPath) -> list[float]:
    """Return the largest errors of Grad-CAM at `path`, and of saliency there and at the input."""
    module, recorded = peer.build_torch_module(model.network).double().eval(), []
    module.get_submodule(path.prefix[:-1]).register_forward_hook(
        lambda _, __, output: recorded.append(output)
    )
    # In float64, since in float32 PyTorch differs from itself wherever rounding flips a ReLU.
    x = torch.tensor(image[None] / 255).permute(0, 3, 1, 2).requires_grad_()
    class_name = model.classes[1]
    logit = module(x)[0, 1]
    dx, d_maps = torch.autograd.grad(logit, [x, recorded[0]])
    grad_cam = (recorded[0] * d_maps.mean(dim=(2, 3), keepdim=True)).sum(dim=1).relu()
    pairs = [
        (model.compute_grad_cam(image, class_name, str(path)), grad_cam),
        (model.compute_saliency(image, class_name, str(path)), d_maps.abs().amax(dim=1)),
        (model.compute_saliency(image, class_name), dx.abs().amax(dim=1)),
    ]
    return [
        float(np.abs(actual - (expected[0] / (expected.max() or 1)).detach().numpy()).max())
        for actual, expected in pairs
    ]


def check_attribution() -> None:
    """Assert that Grad-CAM and saliency match autograd at early, nested and last layers."""
    digit, photo = load_mnist().test.images[0], load_sample_image("Cat")
    for name in "quick-cnn", "best-cnn", "mobilenet-v2", "resnet-18":
        model = load_model(name)
        image = digit if name in DIGIT_MODELS else model.prepare([photo])[0]
        paths = list_spatial_layers(model.network)
        selected = [paths[0], *[x for x in paths if x.branch][::23], paths[-1]]
        errors = np.max([compare_attribution(model, image, path) for path in selected], axis=0)
        print(f"{name:16} Grad-CAM error {errors[0]:.1e}, saliency error {max(errors[1:]):.1e}")
        np.testing.assert_array_less(errors, 1e-3)


def check_exported_training() -> None:
    """Assert that exported scripts update the weights as the engine does.

    Full-batch training makes the order of the images irrelevant, so the weights must agree.
    """
    # No bias comes straight before batch norm: Adam would follow its gradient of pure rounding.
    layers = [nn.Conv(filters=4), nn.Tanh(), nn.BatchNorm(), nn.Flatten(), nn.Dense(units=4)]
    shape = 8, 7, 3
    data, max_error = create_noise_dataset(shape, BATCH_SIZE, 4), 0.0
    for optimiser, loss, schedule in itertools.product(OPTIMISERS, LOSSES, SCHEDULES):
        values = {"layers": layers, "optimiser": optimiser, "loss": loss, "schedule": schedule}
        recipe = Recipe.parse(values | {"weight_decay": 0.1, "label_smoothing": 0.1, "epochs": 8})
        trainer, model = (
            Trainer(Task.from_recipe(recipe, data, sampling="uniform")),  # As the script samples.
            create_untrained_model(recipe, shape),
        )
        model.network.load(trainer.network.tensors())
        script, examples = load_exported_script(model), trainer.task.train
        with redirect_stdout(None):
            script["train"](
                peer.convert_to_tensor(examples.images), torch.tensor(examples.labels).long()
            )
        list(trainer)
        expected = torch.nn.utils.parameters_to_vector(script["network"].parameters())
        start = model.network.weights
        max_error = max(
            max_error,
            compute_relative_error(trainer.network.weights - start, expected - torch.tensor(start)),
        )
    print(f"The scripts' training moves the weights as ours does: worst error {max_error:.1e}")
    np.testing.assert_array_less(max_error, 1e-3)


def check_exported_cli() -> None:
    """Run an exported script as a user does: classify an off-centre digit, then train on MNIST."""
    with TemporaryDirectory() as directory:
        script, image_path = Path(directory, "mine.py"), Path(directory, "seven.png")
        model = core.train("quick-cnn", augmentation={"shift": 1, "rotation": 5}, progress=False)
        model.save(script.with_suffix(".safetensors"))
        script.write_text(generate_pytorch_script(model), "utf-8")
        page = Image.new("L", (400, 300), 255)
        page.paste(Image.fromarray(255 - load_mnist().test.images[0, ..., 0]).resize((150, 150)))
        page.save(image_path)
        assert ": 7 (" in run_script(script, image_path)
        script_accuracy = run_script(script, "--train", ASSETS / "mnist").split()[-1]
    assert model.card.last_phase.test
    print(
        f"quick-cnn trained by its script: {script_accuracy}; by us: "
        f"{model.card.last_phase.test.accuracy:.2%}"
    )
    assert abs(float(script_accuracy[:-1]) / 100 - model.card.last_phase.test.accuracy) < 0.005


if __name__ == "__main__":
    print_heading(f"Exactness against PyTorch {torch.__version__}, as relative error")
    torch.set_num_threads(1)
    # On AVX2 processors, PyTorch's oneDNN kernels crash on one of these odd networks.
    torch.backends.mkldnn.enabled = False
    check_random_networks()
    check_exported_predictions()
    check_residual_inference()
    check_attribution()
    check_exported_training()
    check_exported_cli()
