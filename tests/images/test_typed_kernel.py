import numpy as np
import pytest

from core.common.errors import LabError
from core.images.typed_kernel import TypedKernel, parse_weight


@pytest.mark.parametrize(
    "text, weight",
    [
        (".5", 0.5),
        ("1/9", 1 / 9),
        ("0,5", 0.5),
        (" −2 ", -2),
        ("-1/4", -0.25),
        ("", 0),
        ("1e2", 100),
    ],
)
def test_parse_weight_accepts_common_number_formats(text, weight):
    assert parse_weight(text) == weight


@pytest.mark.parametrize("text", ["x", "-", "1/", "1/0", "nan", "inf", "1001", "1_0", "0" * 13])
def test_invalid_weight_is_rejected_and_cell_retains_value(text):
    kernel = TypedKernel.from_link("1_2_3_4")
    kernel.set_cells(["5", text, "3", "4"])
    assert kernel.weights.tolist() == [[5, 2], [3, 4]]
    assert [bool(error) for error in kernel.cell_errors] == [False, True, False, False]


def test_kernel_resize_preserves_centred_weights():
    kernel = TypedKernel.from_link("1_2_3_4_5_6_7_8_9")
    kernel.resize(1)
    assert kernel.weights.tolist() == [[5]]
    kernel.resize(5)
    np.testing.assert_array_equal(kernel.weights, np.pad(np.arange(1, 10).reshape(3, 3), 1))


def test_kernel_link_round_trip_is_exact():
    for link in "1/9_-0.5_0_1e-05", "-1.23457e-05":
        assert TypedKernel.from_link(link).to_link() == link
    for link in "1_2", "a", "1_2_3_nan", "_".join("1" * 64):
        with pytest.raises(LabError, match="damaged"):
            TypedKernel.from_link(link)
