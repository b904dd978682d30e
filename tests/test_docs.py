"""The manual's links lead somewhere, and the README's examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_python_examples_of_the_readme_run(capsys):
    opinions = {"good": ["wonderful", "brilliant", "great"], "bad": ["terrible", "awful", "dreadful"]}
    things = ["film", "story", "ending", "cast"]
    rows = [f"A {word} {thing}.,{label}" for label, words in opinions.items() for word in words for thing in things]
    Path("train.csv").write_text("\n".join(["text,label", *rows]))
    for code in re.findall(r"(?s)```python\n(.*?)```", PAGES[0].read_text(encoding="utf-8")):
        exec(code.replace("counter-fitted", "wordnet"), {})  # The first would have to be downloaded.
    in_gensim, in_spacy, status = capsys.readouterr().out.split()
    assert [float(in_gensim), float(in_spacy)] == pytest.approx([1, 1])
    assert status == "proved"
