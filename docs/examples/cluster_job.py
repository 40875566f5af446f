"""Fit a Zarr store on a cluster, write the scores beside it and save the fit.

    python docs/examples/cluster_job.py FOLDER [--rows N] [--scheduler ADDRESS]

Without a scheduler's address it starts two worker processes on this machine. With one, FOLDER
must be on a file system that the workers share.
"""

import argparse
from pathlib import Path

import dask.array as da
from distributed import Client, LocalCluster

import sdrscale as sdr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--scheduler")
    options = parser.parse_args()
    folder = options.folder.resolve()
    cluster = options.scheduler or LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with Client(cluster):
        # Stands in for your own data.
        X, y, truth = sdr.datasets.make_dong(8, options.rows, 10, chunks=options.rows // 8)
        X.to_zarr(folder / "X.zarr")
        y.to_zarr(folder / "y.zarr")

        X, y = da.from_zarr(folder / "X.zarr"), da.from_zarr(folder / "y.zarr")
        fit = sdr.CSS(sdr.DR(), n_components=2, degree=2).fit(X, y)
        fit.transform(X).to_zarr(folder / "scores.zarr")
        fit.save(folder / "fit.nc")
        print(f"rho squared: {sdr.metrics.rho_squared(fit, truth, X):.4f} of 2")


if __name__ == "__main__":
    main()
