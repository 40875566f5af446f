"""Write the files that are missing: `python -m tests.saved`."""

import json

import sdrscale as sdr
from tests.fits import table
from tests.saved import EXPECTED, FOLDER, estimator_names, expected, output

WRAPPERS = {"CSS", "AutoDimension", "SDRRegressor", "SDRClassifier"}


def main():
    X, y = table()
    outputs = expected()
    for name in estimator_names():
        if (path := FOLDER / f"{name}.nc").exists():
            continue
        estimator = getattr(sdr, name)(*[sdr.DR()] * (name in WRAPPERS))
        labels = (y > 0).map({False: "low", True: "high"})
        fit = estimator.fit(X, labels if name == "SDRClassifier" else y)
        outputs[name] = output(fit).tolist()
        lines = (f"{json.dumps(key)}: {json.dumps(outputs[key])}" for key in sorted(outputs))
        EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        fit.save(path)
        print(f"wrote {path.name}")


if __name__ == "__main__":
    main()
