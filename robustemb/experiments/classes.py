"""How the classes lie in a model's last layer."""

import numpy as np

from robustemb.data import Dataset
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import cosines, unit
from robustemb.experiments.results import ClassLayout
from robustemb.inference import Classifier

_POINTS = 600


def study(classifier: Classifier, data: Dataset) -> ClassLayout:
    from sklearn.manifold import TSNE  # slow to import, and few runs need it

    predictor, targets = classifier.predictor, np.array(data.targets(classifier.labels))
    features = unit(predictor.features(predictor.corpus(data.texts)))
    shown = np.random.default_rng(0).permutation(len(data))[:_POINTS]
    tsne = TSNE(perplexity=min(30, len(shown) / 4), random_state=0)
    points = tsne.fit_transform(features[shown]).astype(float).round(1)
    by_class = {label: points[targets[shown] == n].T.tolist() for n, label in enumerate(classifier.labels)}
    return ClassLayout(*distances(features, targets), by_class)


def distances(features: Floats, targets: Ints) -> tuple[float, float]:
    """The mean cosine distance from a text to the centre of its class, and between two centres."""
    classes, own = np.unique(targets, return_inverse=True)
    centres = np.array([features[targets == each].mean(axis=0) for each in classes])
    one, other = np.triu_indices(len(classes), 1)
    within, between = cosines(features, centres[own]), cosines(centres[one], centres[other])
    return 1 - float(within.mean()), 1 - float(between.mean())
