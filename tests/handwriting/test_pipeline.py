import cProfile
import pstats

import numpy as np

from core.handwriting.pipeline import transcribe
from tests.support.helpers import draw_characters


def test_each_stage_runs_once_even_with_residual_digits():
    page = draw_characters(("4", 40, 40, 60), ("7", 100, 40, 60), stroke_width=5, mode="L")
    faint_digits = ("5", 40, 160, 60), ("0", 100, 160, 60)
    draw_characters(*faint_digits, background=page, stroke_width=5, ink="#ddd")
    with cProfile.Profile() as profile:
        transcript = transcribe(np.asarray(page))
    assert [[c.label for c in line.characters] for line in transcript.lines] == [[*"47"], [*"50"]]
    functions = pstats.Stats(profile).get_stats_profile().func_profiles
    for stage in "remove_background", "detect_lines", "recognize_lines", "decode_lines":
        assert functions[stage].ncalls == "1"
