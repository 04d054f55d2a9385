"""Recognising the names of training, validation and test splits."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal

Split = Literal["train", "validation", "test", "unlabelled"]
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training", "tr", "tra", "trn", "trainval", "learn"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "te", "tes", "tst", "t10k", "holdout", "heldout"], "test"),
    **dict.fromkeys(["pred", "predict", "unlabeled", "unlabelled"], "unlabelled"),
}
EVALUATION_WORDS = {"eval", "evaluation"}  # The test set, unless there is another.
WORD = re.compile(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+")
AFFIX = re.compile(r"(data)?(set|data|images|imgs)$|s$|^[xy](?=t)")  # trainset, xtest


def split_words(name: object) -> list[str]:
    """Tokenise `name`, so that "trainLabels_2" becomes "train", "labels" and "2"."""
    return [word.lower() for word in WORD.findall(str(name))]


def get_named_splits(names: Iterable[str]) -> dict[str, Split]:
    """Map each of `names` that contains a split keyword to the split of its last keyword."""
    words = {name: find_split_word(name) for name in names}
    splits = {name: SPLIT_WORDS[word] for name, word in words.items() if word in SPLIT_WORDS}
    evaluation: Split = "validation" if "test" in splits.values() else "test"
    return {name: splits.get(name, evaluation) for name, word in words.items() if word}


@lru_cache(1024)
def find_split_word(name: str) -> str:
    """Return the last split keyword in `name`, or "" if there is none."""
    forms = [form for word in split_words(name) for form in (AFFIX.sub("", word), word)]
    return next((f for f in reversed(forms) if f in SPLIT_WORDS or f in EVALUATION_WORDS), "")


def remove_split_words(name: str) -> str:
    """Remove the words that name a split, so that "cats_train" becomes "cats"."""
    return " ".join(word for word in re.findall(r"[^\W_]+", name) if not find_split_word(word))


def count_common_prefix(rows: Iterable[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*rows, strict=False))))
