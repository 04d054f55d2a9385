"""The Markdown of a step's task and feedback, composed from the lesson's sanitised texts."""

from core.teaching.course import Step
from core.teaching.course.markdown import sanitise_label, sanitise_markdown
from pages.session.text import escape_markdown


def format_task(step: Step, answer: str | None) -> str:
    """Format the task of `step`, below the learner's `answer` or else the step's text."""
    assert step.task
    before = _format_receipt(step, answer) if answer else sanitise_markdown(step.text)
    label = _isolate_direction(":primary[**Try it:**]")
    return f"{before}  \n{label} {sanitise_markdown(step.task.text)}"


def format_feedback(step: Step, answer: str | None, is_answer_visible: bool) -> str:
    """Format the grade of `answer` and the explanation of `step`, as far as they may be shown."""
    question = step.question
    explanation = sanitise_markdown(step.explanation) if is_answer_visible else ""
    if not (question and answer):
        if step.task:
            return f"{_isolate_direction(':green[**Done.**]')} {explanation}"
        return f"{sanitise_markdown(step.text)}  \n{explanation}".rstrip()
    if question.kind == "text":
        return f"{_format_receipt(step, answer)}  \n{explanation}".rstrip()
    if not is_answer_visible:
        return f"{_format_receipt(step, answer)} The right answer is shown later."
    label = _format_answer(step, answer)
    if question.is_correct(answer):
        return f"{_isolate_direction(f':green[**Yes: “{label}”.**]')} {explanation}"
    verdict = _isolate_direction(f":orange[**Not “{label}”.**]")
    reply = sanitise_markdown(question.replies.get(answer, ""))
    correct = _format_answer(step, question.format_correct_answer())
    return f"{verdict} {reply}  \n**{_isolate_direction(f'{correct}.')}** {explanation}"


def format_replies(step: Step) -> str:
    """Format each choice that has a reply as an item of a list."""
    assert step.question
    return "\n".join(
        f"- **{sanitise_label(choice)}?** {sanitise_label(reply)}"
        for choice, reply in step.question.replies.items()
    )


def _format_receipt(step: Step, answer: str) -> str:
    assert step.question
    if step.question.kind == "text":
        return f"{_isolate_direction(':green[**Saved:**]')} {escape_markdown(answer)}"
    return f"You predict: **{_format_answer(step, answer)}**."


def _format_answer(step: Step, answer: str) -> str:
    assert step.question
    return sanitise_label(answer) if step.question.choices else escape_markdown(answer)


def _isolate_direction(label: str) -> str:
    """Keep `label` from deciding the direction of a paragraph, which may be right to left."""
    return f"\N{LEFT-TO-RIGHT ISOLATE}{label}\N{POP DIRECTIONAL ISOLATE}"
