"""Training WordPiece: merge the pair that makes the corpus likeliest, again and again."""

from collections.abc import Iterator, Set
from itertools import islice

from tokwb.algorithms.shared._pairs import PairCorpus
from tokwb.algorithms.shared.alphabet import Alphabet, with_alphabet
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.wordpiece._likely import LikelyPairs
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary


def train_wordpiece(counts: WordCounts, options: TrainOptions, progress: Progress) -> Vocabulary:
    def learn(alphabet: Alphabet) -> Vocabulary:
        corpus = PairCorpus(*alphabet.spell(counts.words))
        learned: list[bytes] = []
        room = alphabet.room
        for piece in islice(merge_by_gain(corpus, list(alphabet.pieces), alphabet.forbidden), room):
            learned.append(piece)
            if len(learned) % 256 == 0 or len(learned) == room:
                progress("Merging", len(learned), room)
        return alphabet.vocabulary(learned)

    return with_alphabet(counts, options, learn)


def merge_by_gain(
    corpus: PairCorpus, pieces: list[bytes], forbidden: Set[bytes]
) -> Iterator[bytes]:
    """Merge until no pair is left, adding each new piece to `pieces`.

    `q u` can go before a more frequent `e s`, as a `q` all but foretells its `u`.
    """
    candidates = LikelyPairs(corpus, len(pieces))
    while (pair := candidates.take()) is not None:
        left, right = corpus.symbols_of(pair)
        joined = pieces[left] + pieces[right]
        fits_a_word = len(joined.decode().removeprefix(" ")) <= BERT_WORD_LIMIT
        if fits_a_word and joined not in forbidden:
            candidates.merge(pair)
            pieces.append(joined)
            yield joined
