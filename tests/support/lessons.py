"""The built-in lessons, and a lecturer's lesson with each kind of step."""

from core.common.limits import limits
from core.storage.store import Store
from core.teaching.course.catalogue import Catalogue, invalidate_catalogue
from core.teaching.course.sources import (
    BUILT_IN_DIRECTORY,
    LessonSelection,
    list_lesson_paths,
    load_sources,
)
from core.teaching.progress import CourseProgress

BUILT_IN = Catalogue(
    load_sources("built-in", list_lesson_paths(BUILT_IN_DIRECTORY)), LessonSelection()
)
LESSONS, STEPS, QUESTIONS = BUILT_IN.lessons, BUILT_IN.steps, BUILT_IN.questions

HEADER = 'name = "pas"\ntitle = "Le pas et le remplissage"\n'
CHOICE_STEP = r"""
[[steps]]
url = "http://localhost:8501/shapes?window=5&height=12&width=12"
text = 'Un noyau $5 \times 5$ parcourt cette image. Quelle est la taille de la sortie ?'
choices = ['$7 \times 7$', '$8 \times 8$', "Inchangée"]
answer = '$8 \times 8$'
solution_url = "/shapes?window=5&height=12&width=12&count=3"
explanation = "Il y a huit positions."

[steps.replies]
"Inchangée" = "Il faudrait du remplissage."
"""
NUMBER_STEP = """
[[steps]]
url = "/backprop"
text = "Quelle est la pente maximale de la sigmoïde ?"
answer = 0.25
tolerance = 0.01
"""
TEXT_STEP = """
[[steps]]
url = "/shapes"
text = "À quoi sert le remplissage ?"
free_text = true
"""
TASK_STEP = """
[[steps]]
url = "/shapes?height=12&width=12"
text = "Le pas réduit la sortie."
task = "Obtenez une sortie de 5 sur 5."
conditions = ["output_height = 5", "output_width = 5"]
solution_url = "/shapes?height=12&width=12&step=2"
"""
EXAMPLE_LESSON = HEADER + CHOICE_STEP + NUMBER_STEP + TEXT_STEP + TASK_STEP


def install_lesson(text: str = EXAMPLE_LESSON, file_name: str = "pas.toml") -> None:
    """Write a lesson file among the uploads of the test's data directory."""
    path = limits.data_dir / "lessons" / file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    invalidate_catalogue()


def load_progress() -> CourseProgress:
    """Load the course progress of the local visitor."""
    return CourseProgress.load(Store.from_token("").directory)
