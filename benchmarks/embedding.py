"""Time the Draw page's embeddings, in this process, on one core."""

from functools import partial

import core
from core.models.embedding.layer_embedding import Method
from core.visualization.embedding_plot import PIXEL_LAYER, build_embedding_plot, find_default_layer

from .common import measure_interleaved, measure_seconds, print_heading

CASES = ("quick-cnn", "mnist"), ("mobilenet-v2", "fashion-mnist")
METHODS: tuple[Method, ...] = "pca", "tsne"


def benchmark_embedding(model_name: str, dataset_name: str, method: Method) -> None:
    """Time both plots, of the pixels and of the last hidden layer, and locating one image."""
    model = core.load(model_name)
    data = core.mnist() if dataset_name == "mnist" else core.load_dataset(dataset_name)
    image = model.prepare(data.test.images[:1])[0]
    plots = {}

    def build_plots() -> None:
        for layer in PIXEL_LAYER, find_default_layer(model.network):
            plots[layer] = build_embedding_plot(model, data, layer, method)

    def locate_image() -> None:
        for plot in plots.values():
            plot.describe_query(image)

    build_seconds, locate_seconds = measure_interleaved(
        partial(measure_seconds, build_plots), partial(measure_seconds, locate_image), rounds=3
    )
    print(
        f"{model_name}, {method}, {len(plots[PIXEL_LAYER].labels):,} images of {dataset_name}: "
        f"{build_seconds:.2f} s, and {1000 * locate_seconds:.0f} ms to locate an input",
        flush=True,
    )


def main() -> None:
    print_heading("Embeddings. The targets for PCA: 1 s for quick-cnn, and 5 s for mobilenet-v2")
    for model_name, dataset_name in CASES:
        for method in METHODS:
            benchmark_embedding(model_name, dataset_name, method)


if __name__ == "__main__":
    main()
