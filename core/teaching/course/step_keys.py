"""The key under which a step's progress is stored: a fingerprint of what the step asks."""

import hashlib
import json
import unicodedata
from collections.abc import Container
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from .step import Step

# Version 0.2 stored progress under step ids. This maps each fingerprint of that version to its id,
# which remains the key for as long as the step asks the same.
RELEASED_KEYS_PATH = Path(__file__).with_name("released_keys.json")


def assign_key(step: Step, used_keys: Container[str]) -> Step:
    """Return `step` with its key. A repetition of a step in `used_keys` gets a numbered key."""
    fingerprint = f"{step.lesson}-{compute_fingerprint(step)}"
    key = _load_released_keys().get(fingerprint, fingerprint)
    candidates = (f"{key}.{number}" if number else key for number in count())
    return replace(step, key=next(x for x in candidates if x not in used_keys))


def get_lesson_name(key: str) -> str:
    return key.rpartition("-")[0]


def compute_fingerprint(step: Step) -> str:
    """Hash the view, text, choices and task of `step`. Stored progress depends on this exact form.

    The position, the order of choices, the answer, the tolerance and all feedback are left out,
    so correcting them keeps the learners' answers.
    """
    question, task = step.question, step.task
    content = [
        [step.view.page, sorted(step.view.query.items())],
        _normalise_text(step.text),
        question and [question.kind, sorted(question.choices)],
        task and [_normalise_text(task.text), sorted(map(json.dumps, task.conditions))],
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def _normalise_text(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


@cache
def _load_released_keys() -> dict[str, str]:
    return json.loads(RELEASED_KEYS_PATH.read_bytes())
