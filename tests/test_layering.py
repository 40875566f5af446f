"""Each layer imports only from those before it, and leaves other layers' libraries alone."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "sdrscale"
LAYERS = ["arrays", "checks", "version", "kernels", "engine", "numerics", "labels", "display"]
LAYERS += ["methods", "inference", "selection", "prediction"]
SCHEDULERS = {"dask", "distributed", "concurrent", "threadpoolctl"}
FORBIDDEN = {
    "kernels": SCHEDULERS | {"pandas", "xarray", "sklearn"},
    "engine": {"pandas", "xarray", "sklearn", "numba"},
    "numerics": SCHEDULERS | {"pandas", "xarray", "numba"},
    "labels": {"sklearn", "numba"},
    "methods": SCHEDULERS | {"pandas", "numba"},
    "prediction": SCHEDULERS | {"numba"},
    "inference": SCHEDULERS | {"numba"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("layer", [name for name in LAYERS if (PACKAGE / name).is_dir()])
def test_layer_imports_only_what_it_may(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    paths = list((PACKAGE / layer).rglob("*.py"))
    assert paths
    for path in paths:
        for name in imports(path):
            assert name[0] not in FORBIDDEN.get(layer, ()), f"{path.name} imports {name}"
            assert name[0] != "sdrscale" or name[1] in allowed, f"{path.name} imports {name}"


def test_oracle_shares_no_code_with_the_library():
    paths = list((ROOT / "tests" / "oracle").glob("*.py"))
    assert paths
    assert not [path.name for path in paths if any(n[0] == "sdrscale" for n in imports(path))]
