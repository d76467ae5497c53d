"""The toolbox for scripts: paths in, files and plain results out. It needs GDAL, but not QGIS.

Each tool has a function here, such as `scenario`, which `help` describes. Temperatures and effects are in °C, areas in
km², and intervals hold 95%. A table is a list of dicts with the columns of the tool's own table. Files appear whole or
not at all, and never replace an input. Input that cannot be used raises `UserError`. Warnings go to the logger
"lctemp", unless `progress` takes them.
"""

from typing import TYPE_CHECKING, Any, Callable

from .core.errors import UserError as UserError
from .core.models.methods.contract import Options as Options
from .core.models.methods.registry import METHODS as METHODS
from .core.progress import Progress as Progress
from .tools import all_tools
from .tools.framework.script import function_of

globals().update({tool.script.function: function_of(tool, __name__) for tool in all_tools().values()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
