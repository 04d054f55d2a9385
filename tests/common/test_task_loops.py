"""The long computations that run as tasks: each can be cancelled, and has a memory estimate."""

import threading
from queue import Queue

import numpy as np
import pytest
from PIL import Image

from core.common.limits import MB
from core.common.tasks import TaskCancelledError, TaskQueue
from core.data.loading import load_data
from core.data.memory import estimate_loading_bytes
from core.data.mnist import load_mnist
from core.images.image_files import read_image
from core.images.memory import DECODING_BYTES_PER_PIXEL, estimate_photo_bytes
from core.models.adversarial import find_adversarial_example
from core.models.analysis import PredictionSet, measure_robustness
from core.models.evaluation import Predictor
from core.models.explain import compute_occlusion_sensitivity, randomise_weights
from core.models.memory import estimate_analysis_bytes, estimate_explanation_bytes
from core.models.model import load_model
from core.nn.fast.fused_executor import FusedExecutor
from core.nn.fast.inference.executors import InferenceExecutor
from tests.support.helpers import encode_image, encode_zip, make_shape_files, measure_peak_bytes

ANALYSES = {
    "scoring": lambda model, examples: PredictionSet.from_model(model, examples),
    "robustness": lambda model, examples: measure_robustness(model, examples[:16]),
    "occlusion": lambda model, examples: compute_occlusion_sensitivity(model, examples.images[0]),
    "adversarial": lambda model, examples: find_adversarial_example(
        model.network, examples.images[0], 3
    ),
}
EXPLANATIONS = {
    "grad-cam": lambda model, examples: randomise_weights(model).compute_grad_cam(
        examples.images[0]
    ),
    "patches": lambda model, examples: model.find_top_patches(examples.images, 2, 0),
    "visualisation": lambda model, _: model.visualise_feature(2, 0),
}


def assert_is_interrupted(function):
    """Assert that `function` is interrupted when it runs in an already cancelled task."""
    tasks, results = Queue(), []

    def run_task_body():
        tasks.get().cancel()
        results.append(function())

    tasks.put(task := TaskQueue(1, MB).submit("a", run_task_body, memory_bytes=0))
    with pytest.raises(TaskCancelledError):
        task.result()
    assert not results


@pytest.mark.parametrize("name", ANALYSES | EXPLANATIONS)
def test_analysis_is_cancellable_and_within_its_memory_estimate(name):
    model, examples = load_model("quick-cnn"), load_mnist().test[:600]
    analyse = (ANALYSES | EXPLANATIONS)[name]
    estimate_bytes = estimate_analysis_bytes if name in ANALYSES else estimate_explanation_bytes
    assert_is_interrupted(lambda: analyse(model, examples))
    peak_bytes = measure_peak_bytes(lambda: analyse(model, examples))
    assert peak_bytes <= estimate_bytes(model) < 512 * MB


def test_cancel_stops_every_scoring_thread_after_its_batch(monkeypatch):
    predictor, batches = Predictor(load_model("mlp-128-64").network, cores=3), []
    barrier = threading.Barrier(4, timeout=30)

    def forward(executor, x):
        batches.append(executor)
        if len(batches) <= 3:
            barrier.wait()  # Each thread is in its first batch,
            barrier.wait()  # and the task is now cancelled.
        return 0

    monkeypatch.setattr(InferenceExecutor, "forward", forward)
    images = load_mnist().test.images
    task = TaskQueue(1, MB).submit("a", lambda: predictor.compute_outputs(images), memory_bytes=0)
    barrier.wait()
    task.cancel()
    barrier.wait()
    assert task.wait(30) and len(batches) == 3


def test_forward_pass_is_cancellable_within_a_batch():
    executor = FusedExecutor(load_model("mlp-128-64").network)
    assert_is_interrupted(lambda: executor.forward(np.zeros((28, 28, 1, 1), np.float32)))


def test_image_decoding_is_cancellable():
    assert_is_interrupted(lambda: read_image(encode_image(Image.new("RGB", (8, 8)))))


def test_photo_memory_estimate_reads_only_header():
    pixels = np.random.default_rng(0).integers(256, size=(400, 800, 3), dtype=np.uint8)
    png, jpeg = (encode_image(pixels, file_format)[:1000] for file_format in ("PNG", "JPEG"))
    assert estimate_photo_bytes(png, 100) >= DECODING_BYTES_PER_PIXEL * 400 * 800
    assert 0 < estimate_photo_bytes(jpeg, 100) < estimate_photo_bytes(png, 100) / 16
    assert estimate_photo_bytes(b"not an image") == 0


def test_dataset_memory_estimate_scales_with_image_size():
    files = {"shapes.zip": encode_zip(make_shape_files(30))}
    peak_bytes = measure_peak_bytes(lambda: load_data(files, size=320, colour=True))
    assert estimate_loading_bytes(files) < peak_bytes < estimate_loading_bytes(files, 320)


def test_dataset_memory_estimate_scales_with_uncompressed_size(set_limits):
    files = {"shapes.zip": encode_zip(make_shape_files(5))}
    assert measure_peak_bytes(lambda: load_data(files)) < estimate_loading_bytes(files) < 64 * MB
    compressible = {"data.zip": encode_zip({"images.npy": bytes(30 * MB)})}
    assert estimate_loading_bytes(compressible) > 90 * MB
    set_limits(data_unpacked_mb=1)
    assert estimate_loading_bytes(compressible) < 64 * MB
    assert estimate_loading_bytes({"damaged.zip": b"PK\x03\x04"}) > 0
