"""What an entry in the table of algorithms says."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tokwb.algorithms.shared.conventions import Conventions

if TYPE_CHECKING:  # a first `encode` loads the table, and must not load the trainers with it
    from tokwb.algorithms.shared.alphabet import Alphabet
    from tokwb.algorithms.shared.explanation import Explained, Explanation
    from tokwb.algorithms.shared.options import TrainOptions
    from tokwb.algorithms.shared.phrases import Phrase
    from tokwb.algorithms.shared.shrinking import PieceGraph
    from tokwb.algorithms.shared.tracing import TraceStep
    from tokwb.algorithms.shared.word_stage import WordStage
    from tokwb.runtime.progress import Progress
    from tokwb.text.counts import WordCounts
    from tokwb.vocabulary import Vocabulary

    SegmenterMaker = Callable[[Vocabulary], Callable[[], object]]
    """Makes a vocabulary ready. Each call of the result gives one thread its `Segmenter`."""
    SuperwordAdder = Callable[[Vocabulary, Iterator[Phrase], int], Vocabulary]
    """Adds so many pieces, from phrases that come the most frequent first."""
    WordStageMaker = Callable[[Vocabulary, int], WordStage | None]
    """Leaves out the first phrase, whose id it is given, and all that was learned after it."""
    Tracer = Callable[[WordCounts, Alphabet], tuple[Vocabulary, Iterator[TraceStep]]]
    """Runs the trainer on an alphabet, and gives its steps as well as its result."""


class Training(NamedTuple):
    train: Callable[[WordCounts, TrainOptions, Progress], Vocabulary]
    train_sizes: (
        Callable[[WordCounts, Sequence[TrainOptions], Progress], list[Vocabulary]] | None
    ) = None
    """Several sizes, the largest first, if they can share their work."""


class Sampling(NamedTuple):
    option: str
    """The keyword of `tokwb.sampler` that says how random the splits are."""
    segmenter: Callable[[Vocabulary, float, int], Any]
    """Makes the random segmenter, from that option's value and a random state."""
    word_splitter: Callable[[Vocabulary], Callable[[str], list[str]]] | None = None
    """If it must be given words, not whole texts."""


class Resizing(NamedTuple):
    grow: Callable[[Vocabulary, WordCounts, TrainOptions, Progress], Vocabulary]
    """Adds pieces after the last id, up to the size that the options ask for."""
    piece_graph: Callable[[Vocabulary], PieceGraph]
    """What shrinking needs to know."""
    relearn: Callable[[Vocabulary, WordCounts, TrainOptions, Progress], Vocabulary] | None = None
    """Trains around the few pieces that must stay, if growing from them is not the same."""


class Explaining(NamedTuple):
    explain: Callable[[Explanation, Explained, int], Explanation]
    """Adds the reasons for a word's pieces, with up to so many other splits."""
    obstacle: Callable[[Vocabulary], Callable[[int], bool]]
    """Makes the audit's test of whether something might keep an id from ever being produced."""
    word_to_continue: Callable[[Explained], str] | None = None
    """If a piece from inside a word is produced only after another: a word to put before it."""
    steps_towards: Callable[[list[int], Vocabulary], set[int]] | None = None
    """If pieces are built from others: those that are passed through on the way to some ids."""


class Algorithm(NamedTuple):
    """All that the rest of tokwb knows of an algorithm.

    Each job is a function that imports the code for it, so only what is used is loaded: BPE trains
    without NumPy. An algorithm leaves out the jobs that it cannot do.
    """

    name: str
    """As `--algo` and model files spell it."""
    title: str
    """As a sentence spells it."""
    training: Callable[[], Training]
    segmenting: Callable[[], SegmenterMaker]
    sampling: Callable[[], Sampling] | None = None
    resizing: Callable[[], Resizing] | None = None
    explaining: Callable[[], Explaining] | None = None
    tracing: Callable[[], Tracer] | None = None
    superwords: Callable[[], SuperwordAdder] | None = None
    word_stage: Callable[[], WordStageMaker] | None = None
    """For encoding superwords quickly. It gives None where two stages might change an id."""
    objectives: tuple[str, ...] = ()
    """The choices for `--objective`."""
    conventions: Conventions = Conventions()
    has_scores: bool = False
    """Its vocabularies hold a log probability for each piece."""
    has_merges: bool = False
    """Its vocabularies hold ranked merges. Tokens are built by those, and never looked up whole."""
    tokenizers_model: str | None = None
    """The type of model that holds it in a tokenizer.json, if one can."""
    sentencepiece_model: str | None = None
    """The same for a sentencepiece `.model`."""

    def train(
        self, counts: WordCounts, largest_first: Sequence[TrainOptions], progress: Progress
    ) -> list[Vocabulary]:
        """A vocabulary for each size."""
        training = self.training()
        if training.train_sizes and len(largest_first) > 1:
            return training.train_sizes(counts, largest_first, progress)
        return [training.train(counts, options, progress) for options in largest_first]
