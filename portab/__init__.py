"""How much of a polygenic score's change in accuracy is due to frequency, LD and effects."""

from portab.api import decompose, error, export, forecast, harmonize, ldmat, merge, show
from portab.errors import InputError, PortabError, UsageError
from portab.version import VERSION as __version__

__all__ = [
    "InputError",
    "PortabError",
    "UsageError",
    "__version__",
    "decompose",
    "error",
    "export",
    "forecast",
    "harmonize",
    "ldmat",
    "merge",
    "show",
]
