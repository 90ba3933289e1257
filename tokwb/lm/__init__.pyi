# The public names. Type checkers read this list, and so does `__init__.py`.

from .adapting import adapt as adapt
from .generation import fill as fill, generate as generate
from .probes.attention import heads as heads
from .probes.records import (
    Filling as Filling,
    HeadAnalysis as HeadAnalysis,
    ProbeAnalysis as ProbeAnalysis,
)
from .probes.structural import probe as probe
from .ranking import rank as rank, rank_on_task as rank_on_task
from .records import (
    Adaptation as Adaptation,
    CurvePoint as CurvePoint,
    FileScore as FileScore,
    Generation as Generation,
    HeldOut as HeldOut,
    PairScore as PairScore,
    PowerLaw as PowerLaw,
    Ranking as Ranking,
    RankResult as RankResult,
    ScaleRun as ScaleRun,
    Scaling as Scaling,
    Score as Score,
    ScoredRun as ScoredRun,
    TaskRanking as TaskRanking,
    TaskScore as TaskScore,
    Training as Training,
    TranslationScore as TranslationScore,
)
from .scaling import scale as scale
from .scoring import score as score
from .tasks.finetuning import finetune as finetune
from .training import train as train
