"""Importing ONNX. `tests/fixtures/onnx/generate.py` exported the files from PyTorch and Keras."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import core
from core import LabError, nn
from core.__main__ import main
from core.models.exports.onnx import export_onnx
from core.nn.stack import iter_layers
from core.recipes.presets import PRESETS
from core.storage.store import Store
from tests.support.helpers import corrupt_bytes
from tests.support.onnx_runtime import run_onnxruntime
from tests.support.random_networks import create_untrained_model, generate_edge_case_layers

FIXTURES = Path(__file__).parents[1] / "fixtures" / "onnx"
RESIDUAL = FIXTURES / "pytorch-residual.dynamo.onnx"
RNG = np.random.default_rng(0)
KERNEL, VECTOR = RNG.normal(0, 0.3, (3, 3, 3, 3)), RNG.uniform(0.5, 2, 3)
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}


def load_model_quietly(source, **options):
    return core.load(source, progress=False, **options)


def build_graph(steps, shape=("N", 3, 8, 8), opset=18):
    """Encode `steps`, a list of (operator, inputs, attributes), as an ONNX model.

    The input name "x" refers to the image, and "0" to the output of step 0.
    """
    nodes, constants = [], []
    for index, (operator, inputs, *attributes) in enumerate(steps):
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"constant{len(constants)}")
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                constants.append(numpy_helper.from_array(array, names[-1]))
        options = dict(*attributes)
        nodes.append(helper.make_node(operator, names, [str(index)], f"step{index}", **options))
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    output = helper.make_tensor_value_info(str(len(steps) - 1), TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [image], [output], constants)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def append_head(steps, feature_count):
    """Return `steps` followed by a 4-class classifier head with `feature_count` inputs."""
    weight = np.random.default_rng(1).normal(0, feature_count**-0.5, (feature_count, 4))
    last = len(steps) - 1
    flatten = "Flatten", [str(last) if steps else "x"]
    return [*steps, flatten, ("MatMul", [str(last + 1), weight]), ("Softmax", [str(last + 2)])]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.onnx")), ids=lambda path: path.stem)
def test_imported_model_matches_source_framework_probabilities(path):
    expected = np.load(FIXTURES / f"{path.name.partition('.')[0]}.npz")
    model = core.load(load_model_quietly(path).to_bytes())
    probabilities = model.probabilities(expected["images"])
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)
    assert model.card.name == path.stem


def test_keras_arithmetic_is_folded_into_layers():
    layers = iter_layers(load_model_quietly(FIXTURES / "keras-residual.onnx").network.layers)
    expected = "normalise conv relu6 residual conv relu conv max_pool global_average_pool dense"
    assert " ".join(layer.kind for layer in layers) == expected


@pytest.mark.parametrize("seed", range(45))
def test_random_network_round_trips_through_onnx(seed):
    layers, (height, width, channels) = generate_edge_case_layers(seed)
    if channels == 4:
        layers, channels = [nn.Conv(4, 1), *layers], 3
    if seed % 4 == 0:
        pool = [nn.MaxPool, nn.AveragePool][seed // 4 % 2](3, 1, "same", 4)
        layers = [nn.Normalise((0.4,), (-0.5,)), nn.Shuffle(), pool, *layers]
    recipe = PRESETS["mlp-30" if seed % 5 == 0 else "quick-cnn"].replace(layers=layers)
    original = create_untrained_model(recipe, (height, width, channels))
    content, images = export_onnx(original), RNG.random((3, height, width, channels))
    model = load_model_quietly(content)
    assert (model.classes, model.loss) == (original.classes, original.loss)
    probabilities = model.probabilities(images)
    np.testing.assert_allclose(probabilities, original.probabilities(images), atol=1e-4)
    expected = run_onnxruntime(content, images)[0]
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)


CHANNELS = VECTOR[:, None, None]
PADDED_CONV = "Conv", ["x", KERNEL], {"pads": [1] * 4}
# fmt: off
SUPPORTED_GRAPHS = {
    "scaled branch": ([PADDED_CONV, ("Mul", ["0", CHANNELS]), ("Tanh", ["0"]),
                       ("Add", ["1", "2"])], 192),
    "crossing skips": ([PADDED_CONV, ("Add", ["x", "0"]), ("Tanh", ["1"]),
                        ("Add", ["2", "0"])], 192),
    "doubling": ([PADDED_CONV, ("Add", ["0", "0"]), ("Sub", [1.0, "1"])], 192),
    "factor of zero": ([("Mul", ["x", CHANNELS * [[[0]], [[1]], [[-1]]]]),
                        ("Add", ["0", 0.5])], 192),
    "pixel means": ([("Flatten", ["x"]), ("Sub", ["0", RNG.random(192)])], 192),
    "channels last": ([PADDED_CONV, ("Transpose", ["0"], {"perm": [0, 2, 3, 1]}),
                       ("Flatten", ["1"]),
                       ("BatchNormalization", ["2", *RNG.random((4, 192))], {"epsilon": 0.1})],
                      192),
    "transposed image": ([("Transpose", ["x"], {"perm": [0, 3, 2, 1]})], 192),
    "automatic padding": ([("Conv", ["x", KERNEL], WINDOW | {"auto_pad": "SAME_UPPER"})], 48),
    "lower padding": ([("Conv", ["x", KERNEL], WINDOW | {"auto_pad": "SAME_LOWER"})], 48),
    "ceiling": ([("MaxPool", ["x"], WINDOW | {"ceil_mode": 1})], 48),
    "padded pooling": ([("Relu", ["x"]), ("Pad", ["0", [0, 0, 1, 1] * 2]),
                        ("MaxPool", ["1"], WINDOW)], 48),
    "two-step ReLU6": ([("Mul", ["x", 20.0]), ("Sub", ["0", 5.0]), ("Relu", ["1"]),
                        ("Min", ["2", 6.0])], 192),
    "conv after pooling": ([("GlobalAveragePool", ["x"]),
                            ("Conv", ["0", KERNEL[..., :1, :1], VECTOR]),
                            ("Squeeze", ["1", [2, 3]]), ("Dropout", ["2"])], 3),
    "strided product": ([("Transpose", ["x"], {"perm": [0, 2, 3, 1]}),
                         ("Slice", ["0", [0], [99], [1], [3]]),
                         ("Slice", ["1", [0], [99], [2], [3]]),
                         ("MatMul", ["2", KERNEL[0, 0]])], 27),
    "global maximum": ([PADDED_CONV, ("ReduceMax", ["0", [2, 3]], {"keepdims": 0})], 3),
    "scaled product": ([("GlobalMaxPool", ["x"]), ("Reshape", ["0", [0, -1]]),
                        ("Gemm", ["1", KERNEL[0, 0], VECTOR], {"alpha": 2.0, "beta": 0.5})], 3),
}
UNSUPPORTED_GRAPHS = {
    "Erf": [("Erf", ["x"])],
    "Mul.*must be a constant": [("Mul", ["x", "x"])],
    "Concat.*only on constants": [("Concat", ["x", "x"], {"axis": 1})],
    "Clip.*from 0 to 1": [("Clip", ["x", 0.0, 1.0])],
    "Cast.*integers": [("Cast", ["x"], {"to": TensorProto.INT32})],
    "Conv.*stride": [("Conv", ["x", KERNEL], {"strides": [1, 2]})],
    "Conv.*padding": [("Conv", ["x", KERNEL], {"pads": [2, 0, 0, 0]})],
    "Conv.*weight does not fit": [("Conv", ["x", KERNEL[:, :2]])],
    "Conv.*must be .N, C, H, W.": [("Transpose", ["x"], {"perm": [0, 1, 3, 2]}),
                                   ("Conv", ["0", KERNEL])],
    "Conv.*fill with zeros": [("Pad", ["x", [0, 0, 1, 1] * 2, 1.0]), ("Conv", ["0", KERNEL])],
    "Slice.*selects": [("Slice", ["x", [1], [5], [2]])],
    "Relu.*same step": [("Slice", ["x", [0], [8], [2], [2]]), ("Relu", ["0"])],
    "Pad.*constant": [("Pad", ["x", [0, 0, 1, 1] * 2], {"mode": "reflect"})],
    "MaxPool.*could change": [("Pad", ["x", [0, 0, 1, 1] * 2]), ("MaxPool", ["0"], WINDOW)],
    "AveragePool.*counts padding": [("AveragePool", ["x"], WINDOW | {"pads": [1] * 4})],
    "ReduceMean.*rows and columns": [("ReduceMean", ["x", [1]])],
    "Softmax.*class scores": [("Softmax", ["x"], {"axis": 1})],
    "Relu.*after the softmax": [("Flatten", ["x"]), ("Softmax", ["0"]), ("Relu", ["1"])],
    "Div.*divides by 0": [("Div", ["x", 0.0])],
    "Relu.*not valid": [("Relu", ["undefined"])],
    "ConstantOfShape.*limit": [("ConstantOfShape", [[10**6, 10**6]])],
    "Add.*limit": [("Add", [np.zeros((20_000, 1)), np.zeros(20_000)])],
}
# fmt: on


@pytest.mark.parametrize("name", SUPPORTED_GRAPHS)
def test_manually_built_graph_matches_onnxruntime(name):
    content, images = build_graph(append_head(*SUPPORTED_GRAPHS[name])), RNG.random((3, 8, 8, 3))
    expected = run_onnxruntime(content, images)[0]
    np.testing.assert_allclose(
        load_model_quietly(content).probabilities(images), expected, atol=1e-5
    )


@pytest.mark.parametrize("message", UNSUPPORTED_GRAPHS)
def test_unsupported_node_error_reports_operator_and_name(message):
    steps = UNSUPPORTED_GRAPHS[message]
    with pytest.raises(LabError, match=message) as error:
        load_model_quietly(build_graph(append_head(steps, 192)))
    assert f"{steps[-1][0]} (node 'step{len(steps) - 1}')" in str(error.value)


def test_non_image_classifier_graph_is_rejected():
    for content, message in [
        (build_graph([PADDED_CONV]), r"output has the shape 1×3×8×8"),
        (build_graph([("Relu", ["x"])], ("N", 5, 8, 8)), r"input has the shape \('\?', 5, 8, 8\)"),
        (build_graph([("Relu", ["x"])], (1, 3, 10**9, 10**9)), "DIGIT_LAB_INPUT_SIDE"),
        (RESIDUAL.read_bytes()[:-500], "cut short"),
    ]:
        with pytest.raises(LabError, match=message):
            load_model_quietly(content)


def test_dynamic_input_size_is_set_by_import_option():
    steps = append_head([PADDED_CONV, ("GlobalAveragePool", ["0"])], 3)
    content = build_graph(steps, ("N", 3, "height", "width"))
    with pytest.raises(LabError, match="Give input_size"):
        load_model_quietly(content)
    assert load_model_quietly(content, input_size=20).card.input_shape == (20, 20, 3)


@pytest.mark.parametrize("is_attribute", [False, True])
def test_external_data_is_rejected_without_being_read(is_attribute, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    constant = "Constant", [], {"value": numpy_helper.from_array(KERNEL.astype(np.float32))}
    steps = [constant, ("Conv", ["x", "0"])] if is_attribute else [("Conv", ["x", KERNEL])]
    proto = onnx.load_from_string(build_graph(append_head(steps, 108)))
    assert load_model_quietly(proto.SerializeToString())
    options = {"convert_attribute": True, "size_threshold": 0}
    onnx.external_data_helper.convert_model_to_external_data(proto, **options)
    if is_attribute:
        for tensor in proto.graph.initializer:
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
    onnx.save(proto, "model.onnx")
    with pytest.raises(LabError, match="external_data=False"):
        load_model_quietly("model.onnx")


def test_limits_are_checked_before_parsing_or_decoding(set_limits, monkeypatch):
    proto = onnx.load(RESIDUAL)
    proto.graph.initializer[0].dims[:] = 10**6, 10**6
    monkeypatch.setattr(numpy_helper, "to_array", None)
    with pytest.raises(LabError, match=r"1,000,000,00\d,\d+\. .*DIGIT_LAB_MODEL_PARAMETERS"):
        load_model_quietly(proto.SerializeToString())
    set_limits(onnx_nodes=50)
    with pytest.raises(LabError, match="limit is 50 ONNX nodes"):
        load_model_quietly(build_graph([("Identity", ["x"])] * 51))
    monkeypatch.setattr("core.models.imports.onnx.parsing.ModelProto", type("Unparsable", (), {
        "DESCRIPTOR": onnx.ModelProto.DESCRIPTOR
    }))  # fmt: skip
    with pytest.raises(LabError, match="more fields than 50 nodes"):
        load_model_quietly(build_graph([("Identity", ["x"])] * 1000))


def test_corrupt_file_loads_or_raises_lab_error():
    rng, outcomes = np.random.default_rng(0), set()
    for name in "pytorch-tutorial.torchscript", "pytorch-residual.torchscript", "keras-binary":
        for _ in range(50):
            try:
                content = corrupt_bytes((FIXTURES / f"{name}.onnx").read_bytes(), rng)
                outcomes.add(bool(load_model_quietly(content).to_bytes()))
            except LabError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    "options, transform",
    [
        ({"scaling": "0..255"}, lambda x: 255 * x),
        ({"scaling": "-1..1"}, lambda x: 2 * x - 1),
        ({"scaling": "imagenet"}, lambda x: (x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ({"mean": [0.1, 0.2, 0.3], "std": 0.5}, lambda x: 2 * (x - [0.1, 0.2, 0.3])),
    ],
)
def test_scaling_is_exact_at_padded_borders(options, transform):
    content = build_graph(append_head([PADDED_CONV, ("Tanh", ["0"])], 192))
    images = RNG.random((2, 8, 8, 3))
    expected = run_onnxruntime(content, transform(images))[0]
    probabilities = load_model_quietly(content, **options).probabilities(images)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)


@pytest.mark.parametrize(
    "class_names",
    [
        ["cat", "dog", "żuraw", "sea lion"],
        "cat, dog,żuraw,sea lion",
        {"dog": 1, "cat": 0, "żuraw": 2, "sea lion": 3},
        "cat\r\ndog\r\n\r\nżuraw\r\nsea lion\r\n".encode("utf-16"),
        "2 dog\n1 cat\n3 żuraw\n4 sea lion".encode("utf-8-sig"),
        '"0";"cat";\n1;dog;\n2;żuraw;\n3;sea lion;'.encode(),
        '{"0": ["n1", "cat"], "1": "dog", "2": "żuraw", "3": "sea lion"}'.encode(),
    ],
)
def test_class_names_are_read_in_output_order(class_names):
    model = load_model_quietly(RESIDUAL, class_names=class_names)
    assert model.classes == ("cat", "dog", "żuraw", "sea lion")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"scaling": "0-1"}, "scaling must be one of 0..1"),
        ({"scaling": "0..1", "mean": 0.5}, "either scaling"),
        ({"std": 0}, "std must be positive"),
        ({"mean": [1, 2]}, "mean must be a number"),
        ({"class_names": ["a", "b"]}, "4 outputs, but names 2 classes"),
        ({"class_names": "missing.txt"}, "Cannot open the class names file missing.txt"),
        ({"class_names": b'{"0": "a", "5": "b"}'}, "without a gap"),
        ({"class_names": b"0 a\n1 b\n2 c\n5 d"}, "without a gap"),
        ({"class_names": b"0,a\n,b\n2,c\n3,d"}, "the line ',b' has no index"),
        ({"input_size": 20}, "fixed at 16×16"),
    ],
)
def test_invalid_option_error_names_cause(options, message):
    with pytest.raises(LabError, match=message):
        load_model_quietly(RESIDUAL, **options)


def test_import_option_is_rejected_for_native_model_file():
    with pytest.raises(LabError, match="scaling is an option for importing"):
        core.load("mlp-128-64", scaling="0..255")


def test_digit_classifier_is_detected_and_prints_predictions(capsys):
    proto = onnx.load_from_string(export_onnx(core.load("mlp-128-64")))
    proto.ClearField("metadata_props")
    assert core.load(proto.SerializeToString()).card.preparation == "digit"
    label = core.mnist().validation.labels[0]
    assert f"Digit {label}: {label} (" in capsys.readouterr().err
    assert (
        load_model_quietly(proto.SerializeToString(), handwriting=False).card.preparation != "digit"
    )
    reversed_weights = numpy_helper.to_array(proto.graph.initializer[-2])[::-1]
    proto.graph.initializer[-2].raw_data = reversed_weights.tobytes()
    assert load_model_quietly(proto.SerializeToString()).card.preparation != "digit"


def test_import_command_saves_a_model_that_can_be_fine_tuned(tmp_path, capsys):
    path, options = tmp_path / "mine.safetensors", ["--class-names", "a,b,c,d", "--scaling=-1..1"]
    assert main(["import", str(RESIDUAL), str(path), *options]) == 0
    output = capsys.readouterr()
    assert (json.loads(output.out)["classes"], "Coffee: " in output.err) == (4, True)
    model, images = core.load(path), RNG.integers(100, size=(40, 16, 16, 3), dtype=np.uint8)
    expected = load_model_quietly(RESIDUAL, mean=0.5, std=0.5).probabilities(images)
    assert np.array_equal(model.probabilities(images), expected)
    images[::2, ..., 0] += 150
    labels = ["red", "dark"] * 20
    tuned = core.train("quick-cnn", (images, labels), start_from=model, cores=1, progress=False)
    assert list(tuned.predict(images)) == labels


def test_upload_is_stored_as_a_model_file(tmp_path):
    store = Store(tmp_path / "visitor")
    run = store.runs.upload_run(RESIDUAL.read_bytes())
    assert b"digit_lab" in Path(store.runs.get_model_source(run)).read_bytes()
    assert store.runs.load_run(run).classes == tuple("0123")


def test_unsupported_weight_type_is_named():
    proto = onnx.load(RESIDUAL)
    proto.graph.initializer[0].data_type = TensorProto.BFLOAT16
    with pytest.raises(LabError, match="Export the network with float32 weights"):
        load_model_quietly(proto.SerializeToString())
