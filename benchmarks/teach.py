"""Measure the few-shot accuracy, training time and camera frame rate of Custom classes.

    python -m benchmarks.teach [FILE.npz]

The file has `images` and `labels`, such as the symbols of github.com/wblachowski/bhmsds. The
default is MNIST's test set. The network starts from random weights, so it has seen neither.
The camera uses mobilenet-v2, which is downloaded first if it is missing.
"""

import json
import sys
import time
from functools import partial
from itertools import combinations, cycle
from tempfile import TemporaryDirectory

import numpy as np

from core.common.arrays import Array
from core.data.collection import PHOTO_SHAPE, Collection, Sample
from core.data.mnist import load_mnist
from core.images.display import encode_image
from core.images.image_files import read_image
from core.images.ink.examples import convert_to_digits
from core.images.resize import resize_image
from core.images.samples import load_sample_image
from core.jobs import class_card_runs
from core.jobs.scheduler import Scheduler
from core.models.model import Model, get_named_model_path
from core.storage.store import Store
from core.training.transfer import DEFAULT_BASE
from core.visualization.diagram.frames import Diagram
from pages.components.live_camera import ViewThrottle
from pages.features.teach.live import DisplayedModel, respond_to_frame
from pages.server.tabs import Tab

from .common import print_heading, use_data_directory

TRAIN_COUNT, FRAME_COUNT, TEST_COUNT, TRIPLE_COUNT = 10, 30, 100, 40
CAMERA_SECONDS = 5
TARGET_TRAINING_SECONDS, TARGET_FRAME_RATE = 3, 15
# The recipe was tuned on these class triples, so they are excluded from the results.
TUNING_TRIPLES = [
    {"w", "x", "y"},
    {"x", "y", "z"},
    {"plus", "x", "slash"},
    {"3", "5", "8"},
    {"4", "9", "y"},
    {"2", "7", "z"},
]


def train_on_samples(
    scheduler: Scheduler, names: list[str], samples: list[Sample], *, use_transfer: bool = False
) -> tuple[Model, float]:
    """Train on `samples` through the queue as a new visitor. Return the model and the seconds."""
    store = Store.from_token(str(time.time_ns()))
    store.documents.edit_collection(
        lambda _: Collection(dict(enumerate(names))).add_samples(samples)
    )
    started = time.perf_counter()
    job = class_card_runs.start_training(store, scheduler, use_transfer=use_transfer)
    while job.active:
        time.sleep(0.01)
    return store.runs.load_run(job.runs[0].id), time.perf_counter() - started


def benchmark_drawings(scheduler: Scheduler, images: Array, labels: Array, title: str) -> None:
    """Train on random triples of classes, and print the held-out accuracy and training time."""
    rng, results = np.random.default_rng(1), []
    triples = [
        t for t in combinations(np.unique(labels).tolist(), 3) if set(t) not in TUNING_TRIPLES
    ]
    for names in rng.permutation(triples)[:TRIPLE_COUNT].tolist():
        class_images = [
            convert_to_digits(rng.permutation(images[labels == n])[: TRAIN_COUNT + TEST_COUNT])
            for n in names
        ]
        samples = [
            Sample.from_images(c, x[None]) for c in range(3) for x in class_images[c][:TRAIN_COUNT]
        ]
        model, seconds = train_on_samples(scheduler, names, samples)
        test_images = np.concatenate([digits[TRAIN_COUNT:] for digits in class_images])
        results.append(
            (np.mean(model.predict(test_images) == np.repeat(names, TEST_COUNT)), seconds, names)
        )
    accuracies, times, _ = zip(*results, strict=True)
    print(
        f"{title}, {len(results)} triples of {TRAIN_COUNT} doodles: "
        f"{np.mean(accuracies):.1%} of new ones "
        f"read, {sum(accuracy >= 0.9 for accuracy in accuracies)} triples at 90% or "
        f"more, the worst "
        f"{min(accuracies):.1%} ({', '.join(min(results)[2])}); trained in "
        f"{np.median(times):.1f} s, "
        f"at worst {max(times):.1f} s"
    )


def simulate_camera_frames(photo: Array, rng: np.random.Generator) -> Array:
    """Return noisy frames from a window that pans across `photo`."""
    side = int(0.75 * min(photo.shape[:2]))
    first, last = rng.uniform(0, side / 3, (2, 2))
    corners = np.linspace(first, last, FRAME_COUNT).astype(int)
    frames = [resize_image(photo[y : y + side, x : x + side], PHOTO_SHAPE) for y, x in corners]
    return rng.normal(frames, 4).clip(0, 255).astype(np.uint8)


def benchmark_camera(scheduler: Scheduler) -> None:
    """Train on simulated camera frames of three photos. Print the time, accuracy and frame rate."""
    rng, names = np.random.default_rng(0), ["Astronaut", "Coffee", "Cat"]
    get_named_model_path(DEFAULT_BASE)

    def record_frames(name: str) -> Array:
        return simulate_camera_frames(load_sample_image(name), rng)

    new_frames = np.concatenate([record_frames(name) for name in names])
    methods = "from scratch", "transfer, first run", "transfer, second run"
    for method in methods:
        # New frames each time, so that no run finds cached features.
        samples = [Sample.from_images(i, record_frames(name)) for i, name in enumerate(names)]
        use_transfer = method != methods[0]
        model, seconds = train_on_samples(scheduler, names, samples, use_transfer=use_transfer)
        accuracy = np.mean(model.predict(new_frames) == np.repeat(names, FRAME_COUNT))
        print(
            f"Three pans over photos, of {FRAME_COUNT} frames, {method}: {seconds:.1f} s "
            f"(target {TARGET_TRAINING_SECONDS}); {accuracy:.1%} of new frames"
        )
    benchmark_frame_rate(model, new_frames)


def benchmark_frame_rate(model: Model, frames: Array) -> None:
    """Print the JPEG frames per second that the page's handler processes, without network I/O."""
    diagram = Diagram(model.network, model.classes, model.loss, frames[:1])
    displayed = DisplayedModel(model.network, model.classes, diagram, [model])
    respond, throttle = partial(respond_to_frame, displayed, Tab("")), ViewThrottle()
    files = cycle([encode_image(frame, "jpeg") for frame in frames])
    started, frame_count, view_count = time.perf_counter(), 0, 0
    while (seconds := time.perf_counter() - started) < CAMERA_SECONDS:
        updates = throttle.respond_to_frame(respond, read_image(next(files)), is_still=False)
        json.dumps(updates)
        frame_count, view_count = frame_count + 1, view_count + (len(updates) > 1)
    print(
        f"Camera: {frame_count / seconds:.1f} predictions a second (target {TARGET_FRAME_RATE}), "
        f"{view_count / seconds:.1f} of them with the network view"
    )


def main() -> None:
    print_heading("Custom classes")
    with TemporaryDirectory() as directory:
        use_data_directory(directory)
        scheduler = Scheduler()
        benchmark_camera(scheduler)
        if sys.argv[1:]:
            images, labels = map(np.load(sys.argv[1]).get, ("images", "labels"))
            is_digit = np.char.isdecimal(labels := labels.astype(str))
            benchmark_drawings(scheduler, images[~is_digit], labels[~is_digit], "Letters and signs")
            benchmark_drawings(scheduler, images, labels, "All classes")
        else:
            digits = load_mnist().test
            benchmark_drawings(scheduler, digits.images, digits.labels.astype(str), "MNIST")
        scheduler.close()


if __name__ == "__main__":
    main()
