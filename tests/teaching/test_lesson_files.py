"""The lesson format: its fields, its error messages, and the keys of edited steps."""

from decimal import Decimal

import pytest
from markdown_it import MarkdownIt

from core.common.markup import render_markdown
from core.teaching.course.conditions import parse_conditions
from core.teaching.course.loader import LessonError, parse_lesson
from core.teaching.course.markdown import WORD_JOINER, sanitise_label, sanitise_markdown
from core.teaching.course.numbers import list_number_readings
from core.teaching.course.page_values import NeuronValues, RecognitionValues
from core.teaching.course.views import View
from core.teaching.progress import CourseProgress
from pages.components.step_text import format_feedback
from tests.support.lessons import (
    CHOICE_STEP,
    EXAMPLE_LESSON,
    HEADER,
    NUMBER_STEP,
    TASK_STEP,
    TEXT_STEP,
)


def parse_text(text):
    return parse_lesson(text.encode(), "pas.toml")


def edit_example(old, new):
    assert old in EXAMPLE_LESSON
    return parse_text(EXAMPLE_LESSON.replace(old, new))


def test_example_has_each_kind_of_step():
    choice, number, text, task = parse_text(EXAMPLE_LESSON).steps
    assert choice.url == "shapes?lesson=pas-1&window=5&height=12&width=12"
    assert [choice.question.is_correct(x) for x in choice.question.choices] == [False, True, False]
    assert number.question.format_correct_answer() == "0.25 ± 0.01"
    answers = "0,24", "0.26", "1/4", "0.2601", "25"
    assert [number.question.is_correct(x) for x in answers] == [True, True, True, False, False]
    assert (text.question.is_correct("x"), text.until_answered) == (None, "usable")
    assert task.question is None and len(task.task.conditions) == 2


def test_byte_order_mark_and_crlf_change_nothing():
    content = EXAMPLE_LESSON.replace("\n", "\r\n").encode("utf-8-sig")
    assert parse_lesson(content, "PAS.TOML") == parse_text(EXAMPLE_LESSON)


@pytest.mark.parametrize(
    "text, expected",
    [
        (" −0,5 ", ["-0.5"]),
        ("0.419", ["0.419"]),
        ("100.480", ["100.48", "100480"]),
        ("100\u202f480", ["100480"]),
        ("1.234,5", ["1234.5"]),
        ("1,00,480", ["100480"]),
        ("１２．５", ["12.5"]),
        ("٠٫٢٥", ["0.25"]),
        ("1e-3", ["0.001"]),
        ("¼", ["0.25"]),
        *((text, []) for text in ("", "nan", "1/0", "10²", "1½", "1,2,3", "1 2", "1e99999")),
    ],
)
def test_number_readings(text, expected):
    assert list_number_readings(text) == list(map(Decimal, expected))


@pytest.mark.parametrize(
    "url, expected",
    [
        ("shapes?pad=1", "shapes?pad=1"),
        ("https://example.org/a/b/shapes/?pad=1#top", "shapes?pad=1"),
        ("localhost:8501/draw", "draw"),
        ("//example.org/draw?presenter=secret&lesson=cnn-1&embed=true", "draw"),
        ("https://example.org/lab/?topic=One neuron", "?topic=One+neuron"),
        ("https://example.org", ""),
        ("/filters?filters=A&filters=B", "filters?filters=A&filters=B"),
    ],
)
def test_url_resolves_to_page_of_this_app(url, expected):
    assert View.from_url(url).to_url() == expected


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"pas"', '"pas-2"', "name: It goes in links"),
        ("title", "titel", "titel: .* Did you mean title"),
        ("title =", 'downloads = ["vgg"]\ntitle =', "downloads: .*mobilenet-v2.*'vgg'"),
        ("/backprop", "javascript:alert(1)", "step 2, url: .* not a page"),
        ("/backprop", "https://example.org/wiki/Sigmoid", "step 2, url: .* not a page"),
        ("8501/shapes", "8501/shaeps", "step 1, url: .* not a page"),
        ("answer = '$8", "answer = '$9", "step 1, answer: .* not one of the choices"),
        ('"Inchangée" =', '"Inchangé" =', 'step 1, replies: .* Did you mean "Inchangée"'),
        ('"Inchangée" =', "task =", "step 1, replies: Move task above"),
        ("answer = 0.25", 'answer = "1,500"', "step 2, answer: .* can mean 1.5 or 1500"),
        ("answer = 0.25", "answer = nan", "step 2, answer: It must be a number"),
        ("answer = 0.25", "answer = 0,25", "step 2, answer: Line 18 .* decimal point"),
        ("answer = 0.25", "answer =\xa00.25", "step 2, answer: .* no-break spaces"),
        ("0.01", "-1", "step 2, tolerance: It must be at least 0"),
        ("true", "true\nanswer = 1", "step 3, free_text"),
        ('"À quoi', "“À quoi", "step 3, text: .* curly quotes"),
        ("À quoi", r"$3 \times 3$", "step 3, text: .* single quotes"),
        ("À quoi", r"$\sigma$", "step 3, text: .* single quotes"),
        ("À quoi", "![a](https://example.org/a.png)", "step 3, text: .* image"),
        ("À quoi", "[a](https://example.org/a)", "step 3, text: .* plain text"),
        ("À quoi", "x" * 4000, "step 3, text: It can have 4,000 characters"),
        ("output_width", "output_with", "step 4, conditions: .* Did you mean 'output_width'"),
        ("output_width = 5", "output_width = 5 or 6", "step 4, conditions: .* one number"),
        ("/shapes?height=12&width=12&step=2", "/draw", "step 4, solution_url: .* page shapes"),
    ],
    ids=lambda value: value[:20],
)
def test_error_names_file_step_and_field(old, new, message):
    with pytest.raises(LessonError, match=f"^pas.toml, {message}"):
        edit_example(old, new)


def test_every_faulty_step_is_reported():
    with pytest.raises(LessonError, match=r"step 1, txt: .*\n.*step 2.*\n.*step 3.*\n.*step 4"):
        edit_example("\ntext =", "\ntxt =")


def test_faulty_name_does_not_hide_other_errors():
    text = EXAMPLE_LESSON.replace('"pas"', '"Pas 2"\ndownloads = ["vgg"]')
    with pytest.raises(LessonError) as error:
        parse_text(text.replace("tolerance = 0.01", "tolerance = -1\nhint = 1"))
    locations = [line.partition(":")[0] for line in str(error.value).splitlines()]
    fields = "name", "downloads", "step 2, hint", "step 2, tolerance"
    assert locations == [f"pas.toml, {field}" for field in fields]


@pytest.mark.parametrize(
    "conditions, expected",
    [
        (["x1 = 0,3", "activation == 'relu'"], True),
        (["x1 = 0.3", "activation != ReLU"], False),
        (["output ≥ 50%", "bias < 0"], True),
        (["output > 0.5"], False),
        (["confidence > 0"], False),
    ],
)
def test_conditions_compare_reported_values(conditions, expected):
    values = NeuronValues(0.1 + 0.2, 0, 1, 1, -1, 0.5, "ReLU")
    assert all(x.is_met(values) for x in parse_conditions(conditions, "home")) is expected


def test_conditions_that_cannot_be_met_are_errors():
    assert parse_conditions(["is_prepared = false"], "draw")[0].is_met(
        RecognitionValues("7", 0.5, False)
    )
    for conditions, message in (
        (["confidence > 90"], "from 0 to 1"),
        (["activation = sigmod"], "Did you mean 'sigmoid'"),
        (["x1 > 0", "digit = 4"], "different views"),
    ):
        with pytest.raises(ValueError, match=message):
            parse_conditions(conditions, "home")


@pytest.mark.parametrize(
    "old, new, keeps_answer",
    [
        ("huit positions", "8 positions", True),
        ("Il faudrait", "Il faut", True),
        ("answer = '$8 \\times 8$'", "answer = '$7 \\times 7$'", True),
        ("'$7 \\times 7$', '$8 \\times 8$'", "'$8 \\times 8$', '$7 \\times 7$'", True),
        ("http://localhost:8501/shapes?window=5&height=12", "/shapes?height=12&window=5", True),
        ("Un noyau $5", "Un noyau $3", False),
        ("8501/shapes?window=5", "8501/shapes?window=3", False),
        ("['$7 \\times 7$'", "['$9 \\times 9$'", False),
    ],
)
def test_answer_is_kept_only_if_question_is_unchanged(old, new, keeps_answer):
    progress, original = CourseProgress(), parse_text(EXAMPLE_LESSON).steps[0]
    progress.record_answer(original, "Inchangée")
    edited = edit_example(old, new).steps[0]
    assert progress.get_answer(edited) == ("Inchangée" if keeps_answer else None)
    progress.record_answer(edited, "$8 \\times 8$")
    assert progress.get_answer(original) == "Inchangée"  # As after reverting the edit.


def test_progress_follows_steps_that_are_moved_or_repeated():
    progress, (_, number, _, task) = CourseProgress(), parse_text(EXAMPLE_LESSON).steps
    progress.record_answer(number, "0,25")
    progress.record_solution(task)
    steps = parse_text(HEADER + TASK_STEP + TEXT_STEP + NUMBER_STEP * 2 + CHOICE_STEP).steps
    assert [progress.get_answer(step) for step in steps] == [None, None, "0,25", None, None]
    assert progress.get_step_phase(steps[0]) == "explanation"


def test_replacement_of_built_in_lesson_gets_no_released_answer():
    step = parse_text(HEADER.replace('"pas"', '"shapes"') + TEXT_STEP).steps[0]
    assert step.id == "shapes-1"
    assert CourseProgress(answers={"shapes-1": "4×2"}).get_answer(step) is None


@pytest.mark.parametrize(
    "text",
    [
        "<img src=//example.org/a.png> <script>a</script> <https://example.org>",
        ":red[a] :material/home: :help[b]{c=d} ~~e~~ | f |",
        "https://example.org WWW.example.org a@example.org &lt;",
    ],
)
def test_markup_and_directives_stay_text(text):
    sanitised = sanitise_markdown(text)
    (inline,) = MarkdownIt("commonmark").parseInline(sanitised)
    (token,) = inline.children
    assert token.content.replace(WORD_JOINER, "") == text.replace("&lt;", "<")
    assert not any(x in token.content for x in ("://", "WWW.", "@e", ":red", ":material", ":help"))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("**a** _b_\nc\n\n2. d\n3. `e`", "**a** *b* c\n\n2. d\n3. ` e `"),
        (r"$a_1 < b_2$ and $$\frac12$$", r"$a_1 < b_2$ and $\displaystyle \frac12$"),
        ("[a](https://example.org/lab/shapes?pad=1)", "[a](./shapes?pad=1)"),
        ("[a][b] ![c][b]\n\n[b]: https://example.org/x", "a c"),
        (r"$\$ ![a](http://b) $", r"$\char36 ![a] (http: //b)$"),
    ],
)
def test_supported_markdown_is_preserved(text, expected):
    assert sanitise_markdown(text).replace(WORD_JOINER, "") == expected


@pytest.mark.parametrize("answer", ["Inchangée", "$8 \\times 8$"])
@pytest.mark.parametrize("is_visible", [True, False])
def test_feedback_has_no_unmatched_emphasis(answer, is_visible):
    feedback = format_feedback(parse_text(EXAMPLE_LESSON).steps[0], answer, is_visible)
    html = MarkdownIt("commonmark").render(feedback)
    assert "<strong>" in html and "*" not in html


def test_label_does_not_start_a_block():
    assert [sanitise_label(x) for x in ("1. a", "- 3", "> 5")] == [r"1\. a", r"\- 3", r"\> 5"]


def test_html_has_mathml_and_nothing_active():
    assert render_markdown("*a* $x^2$") == (
        "<em>a</em> <math><mrow><msup><mi>x</mi><mn>2</mn></msup></mrow></math>"
    )
    html = render_markdown(r"<b> [a](//b.org) ![c](//b.org) $\href{//b.org}{d} \text{<i>}$")
    assert not any(x in html for x in ("<b>", "<i>", "b.org", "<a", "<img"))
