"""The URL parameters of format 2's pages and lessons. Teachers keep such links in their slides."""

from urllib.parse import parse_qs

import pytest
import streamlit as st

from core.common.limits import limits
from core.teaching.course import get_catalogue
from core.teaching.progress import CourseProgress
from core.workshop import presenters
from tests.support.apps import get_page_text, open_page
from tests.support.golden import EXPECTED, assert_matches_golden, copy_fixture
from tests.support.session import get_state, get_widget_value

MODEL_ID, DATASET_ID = EXPECTED["model"]["id"], EXPECTED["dataset"]["id"]
STEP_COUNTS = {
    "pixels": 4,
    "neuron": 4,
    "layers": 5,
    "descent": 5,
    "backprop": 6,
    "filters": 6,
    "shapes": 5,
    "cnn": 6,
    "overfitting": 5,
    "confidence": 5,
}
# Each parameter sets the widget whose key is its name. No value is a default.
WIDGET_PARAMETERS = [
    ("home", {"digit": "7"}),
    (
        "home",
        {
            "topic": "One neuron",
            "curve": "Tanh",
            "x1": 0.1,
            "x2": 0.2,
            "w1": 0.3,
            "w2": 0.4,
            "b": 0.6,
        },
    ),
    (
        "filters",
        {
            "picture": "Cat",
            "colour": True,
            "size": 64,
            "filters": ["Blur", "Vertical"],
            "show": "Blur",
            "padding": 2,
            "stride": 3,
            "pool": "Max",
            "relu": True,
            "view": "Signed",
        },
    ),
    (
        "shapes",
        {
            "layer": "Max pool",
            "window": 4,
            "step": 2,
            "pad": "same",
            "dilation": 3,
            "height": 20,
            "width": 21,
            "channels": 5,
        },
    ),
    ("shapes", {"count": 6}),
    ("backprop", {"part": "Nudge a weight", "weight": "Hidden 1: bias", "nudge": 0.1}),
    ("backprop", {"part": "A real digit", "misread": 2, "digit-rate": 0.1}),
    ("backprop", {"part": "Through many layers", "between": "ReLU", "depth": 3}),
    ("train", {"setup": "Sweep", "vary": "Momentum", "vary-momentum": "0.1, 0.2", "seeds": 2}),
    ("train", {"setup": "Experiments", "experiment": "Sigmoid against ReLU"}),
    ("draw", {"source": "Numbers", "closer": "Preparation"}),
    ("draw", {"prepare": False}),
    ("teach", {"by": "Upload"}),
]


@pytest.fixture(autouse=True)
def stored_files(set_limits):
    set_limits(shared=False, workers=1)
    copy_fixture("visitor", limits.data_dir)
    yield
    st.cache_resource.clear()


def open_link(link):
    page, _, query = link.partition("?")
    return open_page(page, **parse_qs(query))


@pytest.mark.parametrize("page, parameters", WIDGET_PARAMETERS)
def test_parameters_set_widgets(page, parameters):
    def encode_value(value):
        return value if isinstance(value, list | str) else str(value).lower()

    app = open_page(page, **{name: encode_value(value) for name, value in parameters.items()})
    actual = {name: get_widget_value(app, name) for name in parameters}
    # The URL has this option's label, and the session its setting.
    expected = parameters | ({"vary": "momentum"} if "vary" in parameters else {})
    # Experiments are choices within the Sweep tab.
    assert actual == expected | ({"setup": "Sweep"} if "experiment" in parameters else {})


@pytest.mark.parametrize(
    "link, expected_text",
    [
        ("filters?filters=Your own&grid=1_0_0_-1", "511×511"),
        ("filters?filters=Learned by a network&learned-by=quick-cnn", "508×508×8"),
        ("shapes?scope=A whole network&network=quick-cnn", "73,914"),
        ("backprop?step=3", "3. Loss"),
        ("train?recipe=mlp-128-64", "109,386"),
        ("results?chosen=mlp-128-64&look=Mistakes", "165"),
    ],
)
def test_link_renders_expected_text(link, expected_text):
    assert expected_text in get_page_text(open_link(link))


@pytest.mark.parametrize(
    "link, expected_state",
    [
        (
            f"train?recipe={EXPECTED['recipe_links']['every_layer']}"
            f"&data={DATASET_ID}&base={MODEL_ID}",
            {
                "recipe": EXPECTED["recipes"]["every_layer"],
                "dataset_id": DATASET_ID,
                "base_model_id": MODEL_ID,
            },
        ),
        ("train?setup=Experiments", {"tab": "Sweep", "experiment": "MLP against CNN"}),
        ("train?setup=Sweep&experiment=MLP against CNN", {"tab": "Sweep", "experiment": None}),
        ("train?challenge=fewest", {"challenge": "fewest"}),
        (
            f"results?chosen={MODEL_ID},mlp-128-64&compare=Shift and turn",
            {"selected_ids": [MODEL_ID, "mlp-128-64"], "comparison_tab": "Shift and turn"},
        ),
        ("draw?model=cnn-20-50", {"model_id": "cnn-20-50"}),
        (
            "playground?data=xor&noise=0.3&points=50&own=o2750-b1020&inputs=x1x2-sin1&layers=4-2"
            "&activation=relu&optimiser=adam&rate=0.02&batch=all&penalty=l2&strength=0.5&seed=9",
            {
                "setup": {
                    "data": "xor",
                    "noise": 0.3,
                    "points": 50,
                    "own": ["o2750", "b1020"],
                    "inputs": ["x1x2", "sin1"],
                    "layers": [4, 2],
                    "activation": "relu",
                    "optimiser": "adam",
                    "rate": 0.02,
                    "batch": "all",
                    "penalty": "l2",
                    "strength": 0.5,
                    "seed": 9,
                }
            },
        ),
    ],
    ids=["recipe", "experiments", "sweep", "challenge", "comparison", "model", "playground"],
)
def test_link_sets_page_state(link, expected_state):
    state = dict(get_state(open_link(link)))
    assert_matches_golden({key: state[key] for key in expected_state}, expected_state)


def test_released_step_ids_resolve():
    for lesson, step_count in STEP_COUNTS.items():
        assert get_catalogue().find_step(lesson).id == f"{lesson}-1"
        step_ids = [f"{lesson}-{number}" for number in range(1, step_count + 1)]
        assert [get_catalogue().find_step(step_id).id for step_id in step_ids] == step_ids
        # If a step is reworded, add its new fingerprint to released_keys.json.
        assert [get_catalogue().find_step(step_id).key for step_id in step_ids] == step_ids


def test_lesson_parameter_opens_the_step():
    open_link("home?lesson=pixels-3&digit=7")
    assert CourseProgress.load(limits.data_dir / "mine").at == "pixels-3"


def test_presenter_parameter_authorises_visitor(set_limits):
    set_limits(shared=True, presenter_key="secret")
    app = open_link("room?presenter=secret&show=Queue")
    assert presenters.is_authorised(app.session_state["token"])
    assert get_widget_value(app, "show") == "Queue"
    assert "presenter" not in app.query_params
