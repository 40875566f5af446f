"""Write the files that the current version lacks: `python -m tests.saved`."""

import json

import sdrscale as sdr
from sdrscale.storage.schema import VERSION
from tests import saved


def main():
    outputs, folder = saved.expected(VERSION), saved.FOLDER / str(VERSION)
    folder.mkdir(exist_ok=True)
    cases = saved.cases() | {"factor and gaps": sdr.OLS(nan_policy="impute")}
    for name, estimator in cases.items():
        if name not in outputs:
            (fit := saved.fitted(name, estimator)).save(saved.file(VERSION, name))
            outputs[name] = saved.output(fit).tolist()
            print(f"wrote {name}")
    lines = (f"{json.dumps(key)}: {json.dumps(outputs[key])}" for key in sorted(outputs))
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
