"""The Filters page's state."""

from functools import partial
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, PlainValidator

from core.images.colour_maps import VIEWS
from core.images.kernels import FILTERS
from core.images.samples import PHOTOS, WORKED_EXAMPLES
from core.images.typed_kernel import TypedKernel
from core.nn.pooling import AveragePool, MaxPool

from ...session.context import generate_id
from ...session.page_state import PageState, build_choice_validator
from ...session.undo import push_undo

SAMPLES = [*PHOTOS, "MNIST digit", *WORKED_EXAMPLES]
UPLOAD, CAMERA = "Your upload", "Your camera"
IMAGE_SOURCES = [*SAMPLES, UPLOAD, CAMERA]
SIZES = 32, 64, 128, 256, 512, 1024
POOLS = {"None": None, "Max": MaxPool(), "Average": AveragePool()}
CUSTOM, LEARNED = "Your own", "Learned by a network"
FILTER_NAMES = [*FILTERS, CUSTOM, LEARNED]
MAX_PIXELS = 16  # Of padding or stride.


def _parse_kernel(value: TypedKernel | str) -> TypedKernel:
    return TypedKernel.from_link(value) if isinstance(value, str) else value


class FiltersState(PageState):
    page = "filters"

    image: Annotated[str, build_choice_validator(IMAGE_SOURCES)] = Field(
        SAMPLES[0], serialization_alias="picture"
    )
    in_colour: bool = Field(False, serialization_alias="colour")
    size: Annotated[int, build_choice_validator(SIZES)] = 512
    filters: list[Annotated[str, build_choice_validator(FILTER_NAMES)]] = Field(["Vertical"])
    custom_kernel: Annotated[
        TypedKernel, PlainValidator(_parse_kernel), PlainSerializer(TypedKernel.to_link)
    ] = Field(TypedKernel.from_link("0_-1_0_-1_5_-1_0_-1_0"), serialization_alias="grid")
    model_id: str | None = Field(None, serialization_alias="learned-by")
    # None is the filter that was added last.
    inspected_filter: str | None = Field(None, serialization_alias="show")
    padding: int = Field(0, ge=0, le=MAX_PIXELS)
    stride: int = Field(1, ge=1, le=MAX_PIXELS)
    pool: Annotated[str, build_choice_validator(POOLS)] = "None"
    relu: bool = False
    # None is the shading that suits the filter.
    shading: Annotated[str, build_choice_validator(VIEWS)] | None = Field(
        None, serialization_alias="view"
    )
    # As fractions of the result's size, so that it stays in position when that changes. The
    # default is on the edge of the tripod's pole.
    inspected_pixel: tuple[float, float] = Field((0.801, 0.572), exclude=True)
    is_kernel_edited: bool = Field(False, exclude=True)
    # The editor keeps its cells' text, and takes the server's only when this changes.
    kernel_edition: str = Field(default_factory=generate_id, exclude=True)

    def handle_replacement(self, replacement: Self) -> None:
        """Record an undo entry if `replacement` overwrites an edited custom kernel."""
        kernel = self.custom_kernel
        if self.is_kernel_edited and kernel.texts != replacement.custom_kernel.texts:
            restore = partial(
                self.update,
                custom_kernel=kernel,
                is_kernel_edited=True,
                kernel_edition=self.kernel_edition,
            )
            push_undo("kernel", "Put back my kernel", restore)
