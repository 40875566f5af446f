"""A saved fit comes back exactly, and a bad file is refused clearly."""

import datetime as dt
import hashlib
import os
import stat
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sdrscale as sdr
from sdrscale.storage import encoding
from sdrscale.storage.schema import VERSION
from tests import saved as saved_files
from tests.fits import (
    assert_identical_fits,
    assert_writes_as_it_is,
    cube,
    table,
    without_directions,
)
from tests.variants import each_estimator

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DAYS = pd.DatetimeIndex(["2020-03-27", "2020-03-28", "2020-03-30", "2021-01-01"])
LABELS = {
    "range": pd.RangeIndex(2, 10, 2, name="step"),
    "integers": pd.Index([2, 0, 1, 2**40]),
    "floats": pd.Index([0.1, np.nan, np.inf, -3], dtype="float32"),
    "mixed": pd.Index([0, "0", 1.5, None]),
    "text": pd.Index(["a/b", "", "<é>", "$x$"]),
    "nullable": pd.Index([1, 2, None, 4], dtype="Int64"),
    "tuples": pd.Index([("a", 1), ("a", (2, 3)), ("b",), "c"], tupleize_cols=False),
    "multi": pd.MultiIndex.from_product([["a", "b"], DAYS[:2]], names=["site", None]),
    "dates": DAYS.as_unit("s"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3, minutes=-30))),
    "durations": DAYS - DAYS[0],
    "periods": pd.period_range("2020Q1", periods=4, freq="Q"),
    "intervals": pd.interval_range(0.0, 2.0, 4),
    "categories": pd.CategoricalIndex(list("dbca"), list("edcba"), ordered=True),
    "objects": pd.Index([dt.date(2020, 1, 2), DAYS[0], Decimal("1.10"), b"x"]),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def saved(path):
    sdr.SIR().fit(*table()).save(path)
    return path


def reloaded(fit, path):
    fit.save(path)
    return sdr.load(path)


@each_estimator
@pytest.mark.parametrize("data", [table, cube])
def test_loaded_fit_is_identical_and_its_dataset_writes(estimator, data, path):
    X, y = data()
    fit = clone(estimator).fit(X, y)
    assert_identical_fits(reloaded(fit, path), fit, X)
    xr.testing.assert_identical(
        xr.load_dataset(path), fit.to_dataset().assign_attrs(sdrscale_format=VERSION)
    )
    if data is cube:  # which has every variable that a table has, and more coordinates
        assert_writes_as_it_is(fit.to_dataset(), path.parent)


@pytest.mark.parametrize(
    "name",
    [
        "dimension_test",
        "ladle",
        "coordinate_test",
        "backward_selection",
        "bootstrap",
        "asymptotic_covariance",
        "compare",
    ],
)
def test_inference_results_write_as_they_are(name, tmp_path):
    method = {"SIR": sdr.SIR(1), "DR": sdr.DR()} if name == "compare" else sdr.SIR()
    assert_writes_as_it_is(getattr(sdr, name)(method, *cube()), tmp_path)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_column_labels_come_back_exactly(labels, path):
    X, y = table()
    X.columns = labels
    fit = sdr.SIR().fit(X, y)
    loaded = reloaded(fit, path)
    pd.testing.assert_index_equal(loaded.result_.features.axes[0].labels, labels, exact=True)
    assert_identical_fits(loaded, fit, X.iloc[:, ::-1])
    assert_writes_as_it_is(fit.to_dataset(), path.parent)


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "standard"])
def test_model_calendars_come_back_exactly(calendar, path):
    pytest.importorskip("cftime")
    X, y = table()
    days = xr.date_range("2001-02-27", periods=4, calendar=calendar, use_cftime=True)
    X = xr.DataArray(X.to_numpy(), {"day": days}, ("member", "day"))
    fit = sdr.SIR().fit(X, y.to_numpy())
    loaded = reloaded(fit, path)
    assert_identical_fits(loaded, fit, X.isel(day=slice(None, None, -1)))
    assert loaded.to_dataset().indexes["day"].equals(days)


def test_stacked_grids_and_datasets_come_back(path):
    X, y = cube()
    for each in (X.stack(cell=["lat", "lon"]), xr.Dataset({"a": X, "b": X.mean("lon") ** 2})):
        fit = sdr.SIR().fit(each, y)
        assert_identical_fits(reloaded(fit, path), fit, each)
        assert_writes_as_it_is(fit.to_dataset(), path.parent)


@pytest.mark.parametrize("classes", [["low", "high"], [False, True], [1, "one"]], ids=str)
def test_class_labels_come_back(classes, path):
    X, y = table()
    fit = sdr.SIR().fit(X, (y > 0).map(dict(enumerate(classes)).get))
    assert_identical_fits(reloaded(fit, path), fit, X)


def test_warnings_come_back_as_notes(path):
    X, y = table()
    with pytest.warns(UserWarning, match="constant"):
        fit = sdr.SIR().fit(X.assign(one=1.0), y)
    assert "'one'" in reloaded(fit, path).result_.notes[0]


@pytest.mark.parametrize(
    "edges", [(0, 1.5), [-np.inf, 0.0], np.array([0, 1], "f4"), range(2), pd.Series([0.0, 1.0])]
)
def test_parameters_keep_their_types(edges, path):
    loaded = reloaded(sdr.SIR(np.int32(1), slice_edges=edges).fit(*table()), path)
    assert type(loaded.n_components) is np.int32
    assert type(loaded.slice_edges) is type(edges)
    np.testing.assert_array_equal(loaded.slice_edges, edges, strict=True)


def test_function_is_saved_by_name_and_must_be_given_again_to_refit(path):
    def score(rows):
        return -rows

    X, y = table()
    fit = sdr.Fourier(density=score).fit(X, y)
    loaded = reloaded(fit, path)
    xr.testing.assert_identical(loaded.to_dataset(), fit.to_dataset())
    with pytest.raises(ValueError, match=r"score was not saved.*set_params"):
        clone(loaded).fit(X, y)
    assert_identical_fits(loaded.set_params(density=score).fit(X, y), fit, X)


def test_fit_without_directions_comes_back(path):
    X, y = cube()
    fit = without_directions(sdr.SIR().fit(X, y))
    assert_identical_fits(reloaded(fit, path), fit, X)
    assert_writes_as_it_is(fit.to_dataset(), path.parent)


@pytest.mark.parametrize("name", ["AutoSDR", "AutoDimension"])
def test_fit_to_noise_prints_plots_and_saves(name, path):
    X, _ = table(300)
    y = np.random.default_rng(1).normal(size=300)
    fit = getattr(sdr, name)().fit(X, y)
    assert "no direction" in str(fit.summary(X))
    ax = Figure().subplots()
    assert fit.plot.scree(ax=ax) is fit.plot.loadings(ax=ax) is fit.plot.summary(X, y, ax=ax)
    assert_identical_fits(reloaded(fit, path), fit, X)
    assert_writes_as_it_is(fit.to_dataset(), path.parent)


STORED = [
    (version, name) for version in range(1, VERSION + 1) for name in saved_files.expected(version)
]


@pytest.mark.parametrize(("version", "name"), STORED)
def test_a_file_of_any_version_still_loads_and_saves(version, name, path):
    file = saved_files.file(version, name)
    fit, shown = sdr.load(file), xr.load_dataset(file)
    assert shown.sdrscale_format == version
    xr.testing.assert_equal(fit.to_dataset()[list(shown)], shown)
    for each in (fit, reloaded(fit, path)):
        np.testing.assert_allclose(
            saved_files.output(each), saved_files.expected(version)[name], atol=1e-10
        )


@pytest.mark.parametrize(("version", "name"), [case for case in STORED if "stream" in case[1]])
def test_a_stream_of_any_version_resumes(version, name):
    more, fit = saved_files.rows(name, seed=1), sdr.load(saved_files.file(version, name))
    expected = saved_files.fitted(name, fit).partial_fit(*more)
    np.testing.assert_allclose(fit.partial_fit(*more).components_, expected.components_, atol=1e-9)


def test_every_estimator_has_a_file_of_this_version():
    assert set(saved_files.cases()) <= set(saved_files.expected(VERSION)), "python -m tests.saved"


def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(saved):
    class Mine(sdr.SIR):
        pass

    X, y = table()
    before = saved.read_bytes()
    with pytest.raises(TypeError, match="Cannot save a Mine"):
        Mine().fit(X, y).save(saved)
    with pytest.raises(TypeError, match="holds no frozenset"):
        sdr.SIR().fit(X.rename(columns={"a": frozenset("a")}), y).save(saved)
    with pytest.raises(NotFittedError):
        sdr.SIR().save(saved)
    assert saved.read_bytes() == before


def test_interrupted_save_leaves_the_old_file_and_no_draft(saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        sdr.DR().fit(*table()).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_over_a_link_keeps_the_link_and_the_permissions(saved):
    saved.chmod(0o600)
    link = saved.with_name("latest.nc")
    link.symlink_to(saved)
    sdr.DR().fit(*table()).save(str(link))
    assert link.is_symlink()
    assert isinstance(sdr.load(saved), sdr.DR)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_bad_paths_are_named(tmp_path):
    fit = sdr.SIR().fit(*table())
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(tmp_path / "absent" / "fit.nc")
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
    with pytest.raises(FileNotFoundError):
        sdr.load(tmp_path / "absent.nc")


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.999])
def test_truncated_file_is_refused(saved, share):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="truncated or damaged"):
        sdr.load(saved)


def test_changed_number_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file["sdrscale_fit/buffer"][3] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        sdr.load(saved)


def test_foreign_files_are_refused(path):
    for content in (b"", b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a NetCDF-4 file"):
            sdr.load(path)
    sdr.SIR().fit(*table()).to_dataset().to_netcdf(path)
    with pytest.raises(ValueError, match="no sdrscale_format"):
        sdr.load(path)


def test_newer_format_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["sdrscale_format"] = 99
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        sdr.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'"SIR"', b'"load"', "'load' is not one of its estimators"),
        (b'"SIR"', b'"datasets"', "not one of its estimators"),
        (b'"SIR"', b'"FutureMethod"', "not one of its estimators"),
        (b'"n_jobs"', b'"n_future"', "n_future"),
        (b'"<f8"', b'"O"', "cannot restore"),
        (b"[2,4]", b"[4,2]", "components has the shape"),
    ],
)
def test_only_known_estimators_parameters_and_types_are_built(saved, old, new, reason):
    with h5py.File(saved, "r+") as file:
        group = file["sdrscale_fit"]
        manifest = group["manifest"][:].tobytes().replace(old, new)
        del group["manifest"]
        group["manifest"] = np.frombuffer(manifest, "u1")
        group.attrs["sha256"] = hashlib.sha256(manifest + group["buffer"][:].tobytes()).hexdigest()
    with pytest.raises(ValueError, match=reason):
        sdr.load(saved)


def test_arrays_keep_their_type_and_layout():
    numbers = np.arange(6.0).reshape(2, 3)
    for array in (numbers.T, numbers > 2, numbers * 1j, numbers[:0], numbers.astype(str)):
        buffer = bytearray()
        tree = encoding.encode(array, buffer, encoding.KINDS)
        decoded = encoding.decode(tree, bytes(buffer), encoding.KINDS)
        np.testing.assert_array_equal(decoded, array, strict=True)
        assert decoded.flags.f_contiguous == array.flags.f_contiguous
        assert decoded.flags.writeable


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2020", periods=4, tz=dt.timezone(dt.timedelta(hours=5, minutes=30), "IST")),
        pd.date_range("2020", periods=4, tz=dt.timezone(dt.timedelta(seconds=-3601))),
        pd.Index(pa.array(list("abcd")).dictionary_encode().to_pandas(types_mapper=pd.ArrowDtype)),
        pd.Index(list(map(Decimal, "1234")), dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
    ],
)
def test_fixed_offsets_and_arrow_types_as_labels_come_back(labels, tmp_path):
    X, y = table()
    X = X.set_axis(labels, axis=1)
    fit = sdr.SIR().fit(X, y)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(
        sdr.load(tmp_path / "fit.nc").transform(X.iloc[:, ::-1]), fit.transform(X)
    )
