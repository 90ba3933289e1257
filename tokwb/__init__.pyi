# The public names. Type checkers read this list, and so does `__init__.py`.

from . import lm as lm
from .algorithms.shared.explanation import (
    Explanation as Explanation,
    LongestMatch as LongestMatch,
    MergeStep as MergeStep,
    Split as Split,
)
from .algorithms.shared.tracing import (
    TracedPair as TracedPair,
    TracedPiece as TracedPiece,
    TracedWord as TracedWord,
    TraceStep as TraceStep,
)
from .analysis.comparison import (
    Comparison as Comparison,
    Segmentation as Segmentation,
    compare as compare,
)
from .analysis.difference import (
    Difference as Difference,
    DifferenceSide as DifferenceSide,
    FavouredPiece as FavouredPiece,
    WordDifference as WordDifference,
    diff as diff,
)
from .analysis.explanation import explain as explain
from .analysis.inspection import (
    Inspection as Inspection,
    Overlap as Overlap,
    PieceEntry as PieceEntry,
    inspect as inspect,
    overlap as overlap,
)
from .analysis.model_inputs import SettingDifference as SettingDifference
from .analysis.token_counts import TokenCounts as TokenCounts, count_tokens as count_tokens
from .analysis.tracing import Trace as Trace, trace as trace
from .corpus.counts_file import save_counts as save_counts
from .errors import TokwbError as TokwbError, TokwbWarning as TokwbWarning
from .evaluation.measuring import evaluate as evaluate
from .evaluation.records import (
    Estimate as Estimate,
    Evaluation as Evaluation,
    EvaluationResult as EvaluationResult,
    Verdict as Verdict,
)
from .formats.bulk_encoding import encode_files as encode_files
from .formats.conversion import Conversion as Conversion, convert as convert
from .formats.huggingface.speeding import speed_up as speed_up
from .formats.loading import decode as decode, encode as encode, load as load, segment as segment
from .formats.pickling import restore as restore
from .formats.sampling import sampler as sampler
from .formats.shards import EncodedFiles as EncodedFiles
from .text.counts import WordCounts as WordCounts
from .tokenizer.protocol import StreamDecoder as StreamDecoder, Tokenizer as Tokenizer
from .tokenizer.sampling import Sampler as Sampler
from .training.changes import TokenTotals as TokenTotals
from .training.counting import count as count
from .training.mixing import MixReport as MixReport, SourceReport as SourceReport
from .training.resizing import Resized as Resized, resize as resize
from .training.training import train as train, train_from_texts as train_from_texts
from .version import __version__ as __version__
from .views.evaluation.reports import html_report as html_report, markdown_report as markdown_report
from .views.playground import Playground as Playground, playground as playground
from .views.trace import html_trace as html_trace
