"""One module for each cause, named after its code: its facts, thresholds, summary, fixes, waiting and docs entry."""

from importlib import import_module

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection


def home_of(cause: Cause) -> type[Detection]:
    """The class that declares the cause, in the module named after its code."""
    module = import_module(f"decisions.diagnosis.causes.{cause.replace('-', '_')}")
    (home,) = (item for item in vars(module).values() if isinstance(item, type) and vars(item).get("cause") is cause)
    return home
