"""The models, by name. Each is built from (vectors, size, classes, dropout)."""

from robustemb.models.base import Model
from robustemb.models.bilstm import BiLstm
from robustemb.models.cnn import Cnn

MODELS: dict[str, type[Model]] = {"cnn": Cnn, "bilstm": BiLstm}
