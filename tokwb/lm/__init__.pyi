# The public names. Type checkers read this list, and so does `__init__.py`.

from .encoders.inspection import fill as fill, heads as heads, probe as probe
from .encoders.records import (
    Filling as Filling,
    HeadAnalysis as HeadAnalysis,
    ProbeAnalysis as ProbeAnalysis,
)
from .records import CurvePoint as CurvePoint, Training as Training
from .tasks.finetuning import finetune as finetune
from .tasks.records import TaskScore as TaskScore
from .training import train as train
