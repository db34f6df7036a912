"""The Python snippets of each page run, one after another, and the reference is complete."""

import re

import pytest
from support import ROOT, python

import deap_neat as dn

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.processes
@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(snippets(page)), encoding="utf-8")
    assert "Traceback" not in python("page.py", cwd=tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in dn.__all__ if f"`{name}" not in text] == []
