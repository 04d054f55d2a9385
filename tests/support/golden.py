"""Access to the golden files of format 2, and to the values that their release read from them."""

import json
import shutil
from pathlib import Path

import numpy as np

DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-2"
RENAMED = {"last": "last_phase"}  # The attribute for each key of expected.json that differs.
EXPECTED = json.loads((DIRECTORY / "expected.json").read_bytes())


def copy_fixture(name, target_directory):
    return shutil.copytree(DIRECTORY / name, target_directory, dirs_exist_ok=True)


def load_expected_arrays(prefix):
    with np.load(DIRECTORY / "expected.npz") as arrays:
        return {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }


def assert_matches_golden(actual, expected, location="value"):
    """Assert recursively that `actual` contains every value in the JSON value `expected`.

    Each stored key is read as an attribute, so an added attribute passes and a renamed one fails.
    After a rename, map the stored key in RENAMED, and do not modify the fixtures.
    """
    if isinstance(expected, dict):
        if isinstance(actual, dict):
            assert actual.keys() == expected.keys(), location
        for key, value in expected.items():
            member = (
                actual[key] if isinstance(actual, dict) else getattr(actual, RENAMED.get(key, key))
            )
            assert_matches_golden(member, value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_matches_golden(actual[index], value, f"{location}[{index}]")
    else:
        assert (actual.as_posix() if isinstance(actual, Path) else actual) == expected, location


def assert_same_parameters(model, prefix):
    """Assert that the learnable parameters of `model` match the arrays stored under `prefix`.

    The tolerance allows for rounding differences between BLAS kernels.
    """
    actual, expected = model.network.tensors(), load_expected_arrays(prefix)
    assert actual.keys() == expected.keys()
    for name in (name for name in expected if ".running_" not in name):
        np.testing.assert_allclose(actual[name], expected[name], atol=2e-5, err_msg=name)
