"""Find the directions that tell handwritten digits apart, in memory and again through Dask."""

import dask.array as da
import xarray as xr
from sklearn.datasets import load_digits

import sdrscale as sdr

digits = load_digits()
pixels = {"row": range(8), "column": range(8)}
images = xr.DataArray(digits.images, pixels, ("image", "row", "column"))
labels = xr.DataArray(digits.target, dims="image")

# Three corner pixels are blank in every image. A NaN cell is masked, as land is on a sea map.
images = images.where(images.std("image") > 0)

fit = sdr.SIR(n_components=3).fit(images, labels)
print(fit.to_dataset())

lazy_fit = sdr.SIR(n_components=3).fit(images.chunk(image=500), labels)
scores = lazy_fit.transform(images.chunk(image=500))
print(f"\nScores are lazy: {isinstance(scores.data, da.Array)}, with sizes {dict(scores.sizes)}")
print(f"Distance between the two fits: {sdr.metrics.subspace_distance(fit, lazy_fit):.1e}")
