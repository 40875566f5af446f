"""Each layer imports only from those before it, and leaves other layers' libraries alone."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "sdrscale"
LAYERS = ["arrays", "checks", "version", "kernels", "engine", "numerics", "labels", "storage"]
LAYERS += ["display", "methods", "inference", "prediction"]
FAMILIES = {"moment", "css", "local", "fourier", "forward", "auto_dimension"}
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
    # A family supplies its own tests with the tools of inference/, which in turn names none.
    allowed = LAYERS[: LAYERS.index(layer) + 1 + (layer == "methods")]
    paths = list((PACKAGE / layer).rglob("*.py"))
    assert paths
    for path in paths:
        for name in imports(path):
            assert name[0] not in FORBIDDEN.get(layer, ()), f"{path.name} imports {name}"
            assert name[0] != "sdrscale" or name[1] in allowed, f"{path.name} imports {name}"


def test_what_all_families_share_names_none():
    shared = [PACKAGE / "methods" / "base.py", *(PACKAGE / "methods" / "fitting").glob("*.py")]
    for path in [*shared, *(PACKAGE / "inference").glob("*.py")]:
        for name in imports(path):
            assert name[:2] != ["sdrscale", "methods"] or name[2] not in FAMILIES, path.name
            assert path not in shared or name[:2] != ["sdrscale", "inference"], path.name


def test_no_modules_import_each_other_in_a_circle():
    modules = {path.relative_to(ROOT).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
    graph = {
        module: {
            own
            for name in imports(path)
            for own in (tuple(name), tuple(name[:-1]))
            if own in modules
        }
        for module, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


def test_oracle_shares_no_code_with_the_library():
    paths = list((ROOT / "tests" / "oracle").glob("*.py"))
    assert paths
    assert not [path.name for path in paths if any(n[0] == "sdrscale" for n in imports(path))]
