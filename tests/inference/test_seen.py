import json
import zlib
from pathlib import Path

import pytest

from releases import version_2
from robustemb.inference.storage import SeenTexts

TRAINING = [f"message number {n}" for n in range(3000)] + ["My PIN is 4821"]


def test_trying_every_pin_singles_none_out():
    seen = SeenTexts.of(TRAINING)
    matches = sum(seen.share([f"my pin is {pin:04}"])[0] > 0 for pin in range(0, 10_000, 5))
    assert 900 < matches < 1100


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_share_is_estimated_within_its_error(share):
    texts = [text.upper() for text in TRAINING[: int(2000 * share)]]
    texts += [f"another text {n}" for n in range(2000 - len(texts))]
    estimate, error = SeenTexts.of(TRAINING).share(texts)
    assert error == pytest.approx(2000**-0.5, rel=0.05)
    assert abs(estimate - share) < 3 * error


def test_an_older_model_still_knows_its_share_and_is_saved_without_checksums():
    model, texts = version_2.load("cnn"), version_2.data()[0]
    assert model.trained_share(texts)[0] > 0.8  # It was trained on nine tenths of them.
    model.save("again")
    stored = json.loads((version_2.FOLDER / "cnn/seen.json").read_text())
    assert any(zlib.crc32(text.lower().encode()) in stored for text in texts)
    assert list(json.loads(Path("again/seen.json").read_text())) == ["bits"]
