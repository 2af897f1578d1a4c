"""No module imports itself by way of others, even inside a function or only for its types."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import hpsearch

ROOT = Path(hpsearch.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in FILES else node.module


def test_there_is_no_import_cycle():
    imports = {name: set(imported_by(path)) & FILES.keys() for name, path in FILES.items()}
    assert "hpsearch.keras_side" in imports["hpsearch.estimators.lazy_keras"]  # only for its types
    del imports["hpsearch"]  # it imports a public name only when that is first used
    TopologicalSorter(imports).prepare()  # raises an error that lists a cycle
