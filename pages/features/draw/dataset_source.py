"""The Draw page's source that takes a labelled image from the model's own dataset."""

import random

import streamlit as st

from core.handwriting.connected_components import ConnectedComponent
from core.handwriting.page import Page
from core.models.example_images import count_example_images, load_example_image
from core.models.model import Model

from ...components.controls import render_number_input
from ...components.figures import render_image
from ...components.model_dataset import find_model_dataset
from ...components.recognition import HandwritingInput
from ...session.text import escape_markdown
from .state import DrawState


def render_example_picker(models: list[Model]) -> tuple[HandwritingInput, list[Page]]:
    """Render an image of the first model's dataset. Return it, and its page for each model."""
    data = find_model_dataset(models[0])
    image_count = count_example_images(data)
    DrawState.clamp_field("image_number", 1, image_count)
    number = DrawState.get().image_number
    examples = [load_example_image(model, data, number - 1) for model in models]
    example = examples[0]

    def select_random_image() -> None:
        offset = random.randrange(max(image_count - 1, 1))  # Never the current image.
        DrawState.update(image_number=(number + offset) % image_count + 1)

    pixels = example.pixels if data else example.input
    render_image("example", pixels, "The image that the model is given", "100%")
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        binding = DrawState.bind("image_number")
        binding["max_value"] = image_count
        render_number_input("Image number", label_visibility="collapsed", **binding)
        st.button("Random", "random-image", icon=":material/shuffle:", on_click=select_random_image)
    origin = "a sample photo"
    if data:
        role = "trained on" if example.is_trained_on else "held out"
        origin = f"{escape_markdown(data.name)}, {role}"
    st.markdown(f"True label: **{escape_markdown(example.label)}** :small[({origin})]")
    identity = data and data.fingerprint, number
    pages = [Page.from_component("prepared", ConnectedComponent(0, 0, x.input)) for x in examples]
    return HandwritingInput(identity, example.pixels, is_drawn=False), pages
