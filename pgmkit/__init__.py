"""Small, fast and exact Bayesian networks. Every classifier is a constrained DAG."""

import importlib
import types
import typing

from pgmkit.cpd import *  # noqa: F403
from pgmkit.dag import DAG as DAG
from pgmkit.data import Dataset as Dataset
from pgmkit.errors import CycleError as CycleError
from pgmkit.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
from pgmkit.errors import LimitError as LimitError
from pgmkit.errors import PgmkitError as PgmkitError
from pgmkit.errors import PgmkitWarning as PgmkitWarning
from pgmkit.fit.em import EM as EM
from pgmkit.inference.sampling import LikelihoodWeighting as LikelihoodWeighting
from pgmkit.limits import get_memory_limit as get_memory_limit
from pgmkit.limits import set_memory_limit as set_memory_limit
from pgmkit.network import *  # noqa: F403
from pgmkit.variable import Variable as Variable

if typing.TYPE_CHECKING:
    from pgmkit.classify import *  # noqa: F403
    from pgmkit.diagrams import *  # noqa: F403
    from pgmkit.formats import *  # noqa: F403
    from pgmkit.structure import *  # noqa: F403

# These packages are slow to load, so their names are looked up on first use.
_LATE = ("structure", "formats", "diagrams", "classify")


def __getattr__(name: str) -> typing.Any:
    if name == "__all__":
        return __dir__()
    for package in () if name.startswith("_") else _LATE:
        module = importlib.import_module(f"pgmkit.{package}")
        if name in module.__all__:
            value = globals()[name] = getattr(module, name)
            return value
    raise AttributeError(f"module 'pgmkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    late = (importlib.import_module(f"pgmkit.{package}").__all__ for package in _LATE)
    early = {name for name, value in globals().items() if name[0] != "_" and not isinstance(value, types.ModuleType)}
    return sorted(early.union(*late))
