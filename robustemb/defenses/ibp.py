"""Interval bound propagation: training on the certificate (Jia et al. 2019)."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from robustemb.defenses.base import Defense
from robustemb.models import Model
from robustemb.models.batch import Batch

RAMP = 0.5  # share of the training over which the intervals and the worst case's weight grow
WORST_CASE_SHARE = 0.8


class Ibp(Defense):
    uses_synonyms = needs_bounds = True

    def loss(self, model: Model, batch: Batch, progress: float) -> Tensor:
        ramp = min(1, progress / RAMP)
        clean, low, high = model.bounds(batch)
        kept = model.dropout(clean.new_ones(clean.shape))  # the same features drop out of all three
        worst = model.worst_logits(clean.lerp(low, ramp) * kept, clean.lerp(high, ramp) * kept, batch.labels)
        losses = cross_entropy(model.output(clean * kept), batch.labels), cross_entropy(worst, batch.labels)
        return losses[0].lerp(losses[1], WORST_CASE_SHARE * ramp)

    def withstands(self, model: Model, batch: Batch) -> Tensor:
        return model.certifies(batch)
