"""Time the explanations that Draw and the network view compute, in process on one core."""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import core
from core.data.mnist import load_mnist
from core.models.adversarial import find_adversarial_example
from core.models.example_images import load_example_image
from core.models.explain import compute_occlusion_sensitivity
from core.models.interpretability.attribution import list_spatial_layers
from core.models.interpretability.features import find_feature
from core.models.interpretability.patches import find_top_patches
from core.models.patch_sources import select_patch_images

from .common import measure_seconds, print_heading

# The targets in seconds for Grad-CAM, and for the patches or a visualisation of one feature.
TARGETS = {"quick-cnn": (0.1, 1), "mobilenet-v2": (0.5, 5), "resnet-18": (None, None)}
ROUNDS = 3


def report_time(title: str, function: Callable[[], object], target: float | None = None) -> bool:
    """Print the median time of `function`, and return whether it meets `target`."""
    seconds = statistics.median(measure_seconds(function) for _ in range(ROUNDS))
    print(f"{title:44} {seconds:6.3f} s" + (f"  (target {target} s)" if target else ""), flush=True)
    return not target or seconds <= target


def benchmark_model(name: str) -> bool:
    """Time each explanation of the model `name`, and return whether all meet their targets."""
    model, (map_target, feature_target) = core.load(name), TARGETS[name]
    data = load_mnist() if name == "quick-cnn" else None
    image = load_example_image(model, data, 0).input
    runner_up = int(model.probabilities([image])[0].argsort()[-2])

    def find_patches(layer: str) -> object:
        feature = find_feature(model.network, layer, 0)
        return find_top_patches(feature, select_patch_images(model, feature, data).images)

    cases: list[tuple[str, Callable[[], object], float | None]] = [
        ("Grad-CAM", partial(model.compute_grad_cam, image), map_target),
        ("saliency", partial(model.compute_saliency, image), None),
        ("occlusion", partial(compute_occlusion_sensitivity, model, image), None),
        ("adversarial", partial(find_adversarial_example, model.network, image, runner_up), None),
    ]
    layers = list(map(str, list_spatial_layers(model.network)))
    for layer in layers[0], layers[len(layers) // 2], layers[-1]:
        visualise = partial(model.visualise_feature, layer, 0)
        cases.append((f"patches, layer {layer}", partial(find_patches, layer), feature_target))
        cases.append((f"visualisation, layer {layer}", visualise, feature_target))
    results = [
        report_time(f"{name}: {title}", function, target) for title, function, target in cases
    ]
    return all(results)


if __name__ == "__main__":
    print_heading("Explanations, as the median time")
    results = [benchmark_model(name) for name in sys.argv[1:] or TARGETS]
    sys.exit(0 if all(results) else "A target was missed.")
