import numpy as np
import pytest
import streamlit as st

from core.common import rate_limit
from core.data.mnist import load_mnist
from core.storage.store import Store
from core.workshop import learners, presenters, wall
from core.workshop.presenter import Presenter


@pytest.fixture(autouse=True)
def workshop_mode(set_limits):
    set_limits(shared=True, presenter_key="sesame", workers=1)
    yield
    st.cache_resource.clear()
    rate_limit._recent_events.clear()
    learners._pending_locations.clear()


@pytest.fixture
def presenter(workshop_mode):
    presenters.authorise_presenter("teacher", "sesame")
    return Presenter("teacher")


@pytest.fixture
def join_room(workshop_mode):
    """Return a function that joins the room by token and returns the up-to-date learner."""
    return lambda token: learners.join_room(Store.from_token(str(token)))


@pytest.fixture
def submit_drawings():
    """Return a function that submits a learner's requested digits, each as a new image."""
    digits = load_mnist().test
    unused = {n: iter(np.flatnonzero(digits.labels == n)) for n in range(10)}

    def submit_digits(learner, count, transform=lambda image: image):
        for _ in range(count):
            digit = wall.get_requested_digit(learner)
            wall.submit_drawing(learner, digit, transform(digits.images[next(unused[digit])]))

    return submit_digits
