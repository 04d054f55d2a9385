"""Run ONNX models in onnxruntime, the independent reference for exports and imports."""

import numpy as np
import pytest


def run_onnxruntime(content, images):
    """Return the outputs of the ONNX model `content`, which takes (N, C, H, W), for `images`.

    `images` is (N, H, W, C). Skip the test if onnxruntime is not installed.
    """
    onnxruntime = pytest.importorskip("onnxruntime", reason="No wheel for 3.15 or Intel Macs.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(content, options)
    x = images.transpose(0, 3, 1, 2).astype(np.float32)
    return session.run(None, {session.get_inputs()[0].name: x})
