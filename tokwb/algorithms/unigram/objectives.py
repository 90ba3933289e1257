"""What a vocabulary is to be good at, and so which pieces it can best do without.

Each objective is the same loop with other weights and another measure of loss. None sees gold data.
docs/unigram.md has what each gains and costs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tokwb.algorithms.unigram.estimation import maximize
from tokwb.algorithms.unigram.lattice import Floats, Lattice

USAGE_DAMPING = 0.85
"""Words come in bursts, so counts to this power foretell new text better than the counts do."""


@dataclass(frozen=True, kw_only=True)
class Objective:
    losses: Callable[[Lattice, Floats, Floats], Floats]
    """What the corpus loses without each piece, given the expected counts and the probabilities."""
    damping: float = 1
    """A word weighs its count to this power. Lower, and many rare words outweigh a common one."""
    token_cost: float = 0
    """Nats charged for each token of a split. Below zero, it favours more and shorter pieces."""
    kept_a_round: float = 0.85
    last_cut: float = 1
    """From this many times the final size, the most probable pieces are kept, whatever the loss."""

    def probabilities(self, expected: Floats) -> Floats:
        return maximize(expected) * math.exp(-self.token_cost)


def stand_in_losses(
    lattice: Lattice, expected: Floats, probabilities: Floats, token_price: float = 0
) -> Floats:
    """The log likelihood lost if a piece's uses went to its best split, and nothing else moved.

    `token_price` adds that many nats for each token by which the corpus would grow.
    """
    counts = np.maximum(expected, 1e-9)
    total = counts.sum()
    parts, log_raised_counts = lattice.stand_ins(probabilities, counts)
    without = log_raised_counts - parts * np.log(total + counts * (parts - 1) + 1e-9)
    losses: Floats = counts * (np.log(counts / total) - without)
    if token_price:
        uses = lattice.damped(USAGE_DAMPING).expected_counts(probabilities)
        losses += token_price * uses * (parts - 1)
    return losses


def exact_losses(lattice: Lattice, expected: Floats, probabilities: Floats) -> Floats:
    """As above, but each word takes its best other splits, which may cut across the piece."""
    return lattice.exact_losses(probabilities)


OBJECTIVES = {
    "likelihood": Objective(losses=stand_in_losses, kept_a_round=0.75, last_cut=1.3),
    "compression": Objective(losses=exact_losses, damping=0.9, token_cost=20, kept_a_round=0.92),
    "morphology": Objective(
        losses=partial(stand_in_losses, token_price=8), damping=0.6, token_cost=-0.7
    ),
    "balanced": Objective(losses=partial(stand_in_losses, token_price=15), damping=0.6),
}
