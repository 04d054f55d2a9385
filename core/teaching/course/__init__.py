"""The course: lessons, which are TOML files, and the catalogue of those that a server offers."""

from .catalogue import Catalogue, get_catalogue
from .step import Lesson, Question, Step

__all__ = ["Catalogue", "Lesson", "Question", "Step", "get_catalogue"]
