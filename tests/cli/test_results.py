"""What `evaluate` prints in a terminal of 80 columns."""

import re

import pytest

import robustemb
import spam
from robustemb.evaluation.evaluating import measure
from robustemb.reporting import format_cell
from robustemb_cli import terminal
from robustemb_cli.evaluation import echo_evaluation


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(result):
        monkeypatch.setattr(terminal, "_width", lambda: 80)
        echo_evaluation(result)
        found = capsys.readouterr().out.splitlines()
        assert max(map(len, found)) <= 80
        return [re.sub(" +", " ", line) for line in found]

    return lines


def counts_cues(texts):
    return [[0.123456, sum(word in spam.CUES["spam"] for word in text.split()) / 3] for text in texts]


def test_every_table_by_hand(printed):
    data = ["free \x1b[2J\u200b", "win prize claim", "lunch at home", "free lunch"], ["spam", "spam", "ham", "ham"]
    options = {"threats": ["lookalikes", "any-word"], "attacks": ["textfooler", "greedy"], "max_edits": 2}
    lines = printed(measure(counts_cues, data, **options))
    for line in [
        "spam 2 66.7% 100.0% 80.0% 50.0%",
        "Class clean any-word lookalikes together texts",
        "spam 100.0% 50.0% 0.0% 0.0% 2",
        "any-word 75.0% 25.0% 25.0% - - - 25.0%",
        "Not covered: masked-lm, padding, synonyms, typos, rewording a whole text.",
    ]:
        assert line in lines
    assert sum(line.startswith(" textfooler ") for line in lines) == 3
    assert "Commonest confusions: ham as spam (1)" in " ".join(lines)
    assert "·[2J·" in "".join(lines)


def test_of_many_classes_the_weakest_are_shown_and_warnings_come_last(printed):
    def mostly_right(texts):
        return [[(n == int(text.split()[0]) % 19) + 0.123456 for n in range(20)] for text in texts]

    with pytest.warns(robustemb.RobustembWarning):
        result = measure(mostly_right, ([f"{n} ." for n in range(20)], range(20)), held_out=False)
    lines = printed(result)
    assert [lines[n + 2].split()[0] for n, line in enumerate(lines) if line.startswith("Weakest of 20")] == ["19", "19"]
    assert "Only 0.0% of the words" in lines[lines.index("Read with care:") + 1]


def test_rounding_makes_no_share_whole():
    assert [format_cell(share) for share in (0.0, 0.0001, 0.9999, 1.0)] == ["0.0%", "0.1%", "99.9%", "100.0%"]
