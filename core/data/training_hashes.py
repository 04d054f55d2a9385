"""The hashes of the images that a model has trained on, to exclude them from evaluation."""

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from ..common.arrays import Array
from ..nn.layer import Settings
from .examples import Examples, contains_hashes
from .mnist import load_mnist


class TrainingSetHashes(Settings):
    """The hashes of a model's training images.

    Most models train on a prefix of MNIST, so `mnist` stores only the length of that prefix.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    mnist: int = Field(default=0, ge=0)
    others: bytes = Field(default=b"", repr=False)  # The other hashes, 8 bytes each.

    @field_validator("others")
    @classmethod
    def _validate_hashes(cls, others: bytes) -> bytes:
        """Return `others`. Raise ValueError unless it encodes a sequence of 8-byte hashes."""
        return np.frombuffer(others, "<u8").tobytes()

    @property
    def keys(self) -> Array:
        others = np.frombuffer(self.others, "<u8")
        return np.append(load_mnist().pool.keys[: self.mnist, 0], others) if self.mnist else others

    def add_examples(self, examples: Examples) -> TrainingSetHashes:
        """Return a copy that also has the hashes of `examples`."""
        keys, digits = np.append(self.keys, examples.keys), load_mnist().pool
        prefix_length = int(np.append(digits.match_hashes(keys), False).argmin())
        others = np.unique(keys[~contains_hashes(digits.keys[:prefix_length], keys)])
        return TrainingSetHashes(mnist=prefix_length, others=others.astype("<u8").tobytes())
