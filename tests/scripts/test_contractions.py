import numpy as np

from helpers import random_vectors
from robustemb.embeddings.geometry import unit
from scripts import contractions


def test_missing_contractions_lie_between_their_parts_and_follow_their_ending():
    hosts = " ".join(contractions._HOSTS.values()).split()
    glove = random_vectors(list(dict.fromkeys([*contractions._HOSTS, *hosts, "will", "can", "shall", "don't"])))
    found = contractions.added_to(glove)
    assert [word for word in found.words if word in glove] == glove.words
    np.testing.assert_array_equal([found[word] for word in glove.words], glove.vectors)
    np.testing.assert_allclose(unit(found["won't"]), unit(glove["will"] + glove["n't"]), atol=1e-6)
    np.testing.assert_array_equal(found["Don't"], glove["don't"])
    assert found.words[found.index["'m"] :][:3] == ["'m", "i'm", "I'm"]
