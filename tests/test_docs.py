import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page):
    """Each block of Python, with the block of text that directly follows it, or else ""."""
    pattern = r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?"
    return re.findall(pattern, page.read_text("utf-8"), re.S)


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{index}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page != TUTORIAL
    for index, (code, _) in enumerate(blocks(page))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert len(names) > 1


def test_the_tutorial_shows_what_its_code_prints_and_saves(tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    names = {}
    for code, shown in blocks(TUTORIAL):
        exec(code, names)
        printed = capsys.readouterr().out
        # The page leaves out the summary that `run` prints of itself.
        if shown or "print(" in code:
            assert lines(printed) == lines(shown), code

    linked = set(re.findall(r"\]\(tutorial/(.*?)\)", TUTORIAL.read_text("utf-8")))
    saved = {path.name for path in tmp_path.glob("*.png")}
    kept = {path.name for path in (ROOT / "docs" / "tutorial").glob("*.png")}
    assert linked
    assert linked == saved == kept, "Run scripts/docs figures."
