"""A module imports only from the layers before its own."""

import ast

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "portab"
LAYERS = [
    {"version", "errors", "arrays", "arrow", "parallel", "cache", "jit", "genome"},
    {"files", "labelled"},
    {"alleles", "options"},
    {"tables", "report"},
    {"genotypes"},
    {"align"},
    {"ld"},
    {"model"},
    {"study"},
    {"measure"},
    {"results"},
    {"exports"},
    {"commands"},
    {"arguments"},
    {"api"},
    {"cli"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
KNOWS_NOTHING_OF = {
    "results": {"study", "measure", "options"},
    "model": {"files", "options", "tables", "genotypes", "report"},
    **{name: {"options", "report"} for name in ("tables", "genotypes", "align", "ld")},
    **{name: {"report"} for name in ("study", "measure")},
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("portab."))


@pytest.mark.parametrize("part", sorted(RANK))
def test_a_part_imports_only_from_earlier_layers(part):
    paths = [*(PACKAGE / part).rglob("*.py"), *PACKAGE.glob(f"{part}.py")]
    allowed = {part, *LAYERS[0], *(name for name in RANK if RANK[name] < RANK[part])}
    allowed -= KNOWS_NOTHING_OF.get(part, set())
    assert paths
    assert [(path, x) for path in paths for x in imported_parts(path) if x not in allowed] == []


def test_every_part_has_a_layer():
    assert {path.relative_to(PACKAGE).parts[0].split(".")[0] for path in PACKAGE.rglob("*.py")} == (
        set(RANK)
    )
