"""Narrow MobileNetV2 and ResNet-18 weights with timm's names, so that no test downloads any."""

import json

import numpy as np
import safetensors.numpy

CLASS_NAMES = ["crane", "crane", "Cardigan, Cardigan Welsh corgi", "cardigan"] + [
    f"thing {index}, synonym {index}" for index in range(4, 1000)
]


def generate_tensors(name, class_count=1000):
    """Return seeded random tensors for `name`, which is mobilenet-v2 or resnet-18."""
    rng, tensors = np.random.default_rng(0), {}

    def add_conv(conv, norm, filters, channels, size):
        shape = filters, channels, size, size
        tensors[f"{conv}.weight"] = rng.normal(0, (1.5 / np.prod(shape[1:])) ** 0.5, shape)
        for key in "weight", "running_var":
            tensors[f"{norm}.{key}"] = rng.uniform(0.8, 1.2, filters)
        for key in "bias", "running_mean":
            tensors[f"{norm}.{key}"] = rng.normal(0, 0.1, filters)
        tensors[f"{norm}.num_batches_tracked"] = np.zeros(())

    if name == "mobilenet-v2":
        add_conv("conv_stem", "bn1", 4, 3, 3)
        add_conv("blocks.0.0.conv_dw", "blocks.0.0.bn1", 4, 1, 3)
        add_conv("blocks.0.0.conv_pw", "blocks.0.0.bn2", 6, 4, 1)
        for stage, block_count in enumerate([2, 3, 4, 3, 3, 1], start=1):
            for block in (f"blocks.{stage}.{index}" for index in range(block_count)):
                add_conv(f"{block}.conv_pw", f"{block}.bn1", 12, 6, 1)
                add_conv(f"{block}.conv_dw", f"{block}.bn2", 12, 1, 3)
                add_conv(f"{block}.conv_pwl", f"{block}.bn3", 6, 12, 1)
        add_conv("conv_head", "bn2", 16, 6, 1)
    else:
        add_conv("conv1", "bn1", 4, 3, 7)
        for stage in range(1, 5):
            filters, channels = 4 * stage, max(4 * stage - 4, 4)
            for block, inputs in (f"layer{stage}.0", channels), (f"layer{stage}.1", filters):
                add_conv(f"{block}.conv1", f"{block}.bn1", filters, inputs, 3)
                add_conv(f"{block}.conv2", f"{block}.bn2", filters, filters, 3)
                if inputs != filters:
                    add_conv(f"{block}.downsample.0", f"{block}.downsample.1", filters, inputs, 1)
    head = "classifier" if name == "mobilenet-v2" else "fc"
    tensors[f"{head}.weight"] = rng.normal(0, 0.1, (class_count, 16))
    tensors[f"{head}.bias"] = rng.normal(0, 0.1, class_count)
    return {key: array.astype(np.float32) for key, array in tensors.items()}


def encode_class_names():
    return json.dumps({"id2label": dict(enumerate(CLASS_NAMES))}).encode()


def write_generated_network(download_directory, name):
    """Write generated files for model `name` to `download_directory`. Return its directory."""
    files = {
        f"{name}/model.safetensors": safetensors.numpy.save(generate_tensors(name)),
        "imagenet-classes/config.json": encode_class_names(),
    }
    for relative_path, content in files.items():
        (download_directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (download_directory / relative_path).write_bytes(content)
    return download_directory / name
