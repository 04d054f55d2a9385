"""The notebook runs, and the code quoted in docs/engine.md matches the source."""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENGINE_DOC = (ROOT / "docs/engine.md").read_text("utf-8")
CODE_BLOCKS = re.findall(r"```python\n(.*?)```", ENGINE_DOC, re.DOTALL)


def normalize_code(code):
    """Remove docstrings from `code` and collapse its whitespace."""
    return " ".join(re.sub(r'""".*?"""', "", code, flags=re.DOTALL).split())


def test_notebook_runs_and_trains_custom_layer(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    names = {}
    for cell in json.loads((ROOT / "docs/notebook.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert "Swish.backward is wrong. The gradient of x" in capsys.readouterr().out
    assert names["losses"][-1] < names["losses"][0] / 4
    assert min(names[name].card.last_phase.test.accuracy for name in ("model", "mine")) > 0.94
    assert names["mine"].network.parameters[2]["beta"] != 1


def test_engine_doc_quotes_match_reference_source():
    source = " ".join(
        normalize_code(file.read_text("utf-8")) for file in (ROOT / "core/nn").glob("*.py")
    )
    quotes = [quote for block in CODE_BLOCKS[:-1] for quote in block.split("\n\n")]
    assert len(quotes) > 10
    assert [quote for quote in quotes if normalize_code(quote) not in source] == []


def test_engine_doc_custom_layer_trains():
    names = {}
    exec(CODE_BLOCKS[-1], names)
    assert names["model"].card.last_phase.test.accuracy > 0.7
