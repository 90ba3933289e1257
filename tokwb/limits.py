"""Sizes past which tokwb refuses, each well above real use. docs/limits.md lists them."""

MAX_VOCAB_SIZE = 2_000_000
MAX_PIECE_BYTES = 4096
MAX_MODEL_FILE_BYTES = 256 * 2**20
MAX_GGUF_ENTRIES = 100_000
MAX_GGUF_VALUES = 8_000_000
"""In a GGUF header: its keys, or its tensors; and the items of all its keys."""
MAX_RECORD_CHARACTERS = 128 * 2**20
MAX_TURNS = 100_000
MAX_WORD_LIST_BYTES = 2**20
MAX_ADDED_WORD_CHARACTERS = 100
"""BPE may add a piece for each prefix of a word, so a word costs the square of its length."""
MAX_EMBEDDING_WIDTH = 2**15
MAX_THREADS = 1024
MAX_SHARDS = 10_000
MAX_LLMC_TOKENS = 2**31 - 1
"""One file with llm.c's header, which counts them in 32 bits."""

ARCHIVE_FREE_BYTES = 256 * 2**20
MAX_ARCHIVE_RATIO = 200
"""Past the first, an archive may unpack to so many times the bytes that were read of it."""
URL_SILENCE_SECONDS = 60

MAX_TEXT_BYTES = 2**30
"""One text to encode. Segmenters index it with 32 bits."""
KEPT_TEXT_BYTES = 2**22
KEPT_WORD_BYTES = 2**16
"""After a longer text or word, a tokenizer gives back the memory that it took."""
MAX_COMPARE_CHARACTERS = 100_000
MAX_PLAYGROUND_CHARACTERS = 20_000
MAX_REQUEST_BYTES = 2**20
"""To the playground: far more than its longest text takes in JSON."""
MAX_EXPLAIN_CHARACTERS = 1000
MAX_TRACE_CHARACTERS = 20_000
MAX_TRACE_STEPS = 500
MAX_NBEST = 1000
MAX_SEED = 2**32 - 1
MIN_TEMPERATURE = 0.001
MAX_TEMPERATURE = 1000
MAX_LM_ORDER = 8

MAX_LM_TOKENS = 2**31 - 3
"""The text that trains an n-gram model, whose nodes are numbered with 32 bits."""

MAX_WORD_BYTES = 2048
"""A longer run is cut into words of this size for training."""

MAX_PATTERN_REPEATS = 1_000_000
PATTERN_SECONDS = 5.0
PATTERN_SECONDS_PER_CHARACTER = 2e-5
"""Together, how long a pattern that is not a named one may take over one text."""

TEMPLATE_SECONDS = 5.0
MAX_TEMPLATE_MEMORY = 2**30
MAX_TEMPLATE_CHARACTERS = 2**20
"""What a chat template may write beyond ten times the size of the conversation."""

BERT_WORD_LIMIT = 100
"""To WordPiece, a word of more characters is unknown."""

DEFAULT_MAX_WORDS = 5_000_000
"""Distinct words kept for training, the most frequent first."""

MAX_DISTINCT_BYTES = 2**30
"""All distinct words laid end to end. Kernels index them with 32 bits."""

MAX_TOTAL_COUNT = 2**62
"""The sum of count times length over all words, which bounds every count that a trainer keeps."""

MAX_REPLAYED_WORDS = 2**31 - 1
"""A corpus for `--engine tokenizers`, which is shown every word and counts pairs in 32 bits."""

MAX_LABELLED_CHARACTERS = 128 * 2**20
MAX_EXAMPLES = 1_000_000
"""A task's file or a treebank, which is held in memory."""
MAX_SENTENCE_LINES = 10_000
"""One sentence of a CoNLL or CoNLL-U file."""
MAX_LABELS = 10_000
MAX_EPOCHS = 1000
MAX_SENTENCE_BYTES = 2_000
"""Of a line to translate or to train a translator on. Attention costs the square of its length."""
