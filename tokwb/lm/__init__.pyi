# The public names. Type checkers read this list, and so does `__init__.py`.

from .records import CurvePoint as CurvePoint, Training as Training
from .training import train as train
