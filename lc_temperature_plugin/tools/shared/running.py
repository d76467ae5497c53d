"""The inputs that say how a tool runs, not what it works on."""

from ...core.text import tr
from ..framework import spec

SEED = spec.Number(
    "SEED",
    tr("Random seed"),
    tr("The same seed and inputs give the same result."),
    default=0,
    minimum=0,
    maximum=2**31 - 1,
    integer=True,
    required=True,
)
CLUSTER = spec.Text(
    "CLUSTER", tr("Dask scheduler"), tr("Such as tcp://host:8786. Empty: this computer."), only_in="script"
)
LOAD = spec.Boolean(
    "LOAD", tr("Add the layers to the project"), tr("They also stay in the folder."), default=True, only_in="qgis"
)
