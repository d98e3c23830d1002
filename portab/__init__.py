"""How much of a polygenic score's change in accuracy is due to frequency, LD and effects."""

from typing import TYPE_CHECKING

from portab.api import decompose, error, export, forecast, harmonize, ldmat, merge, show
from portab.errors import InputError, PortabError, UsageError
from portab.version import VERSION as __version__

if TYPE_CHECKING:
    from portab.report.document import Report, Row

__all__ = [
    "InputError",
    "PortabError",
    "Report",
    "Row",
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


def __getattr__(name: str) -> type:
    """`Report` and `Row` need NumPy, which `portab --help` must not wait for."""
    if name not in ("Report", "Row"):
        raise AttributeError(f"module 'portab' has no attribute {name!r}")
    from portab.report import document

    return document.Report if name == "Report" else document.Row
