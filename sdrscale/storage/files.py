"""The NetCDF file of a fit: a Dataset for any reader, and a group from which it is restored."""

from __future__ import annotations

import hashlib
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from sdrscale.storage.encoding import decode, encode
from sdrscale.storage.records import build, kinds_of
from sdrscale.storage.schema import VERSION

_GROUP = "sdrscale_fit"
#: What HDF5 raises on bytes that are not what their header promised.
_UNREADABLE = (OSError, KeyError, RuntimeError, TypeError, ValueError, MemoryError)
_UNRESTORABLE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    NotImplementedError,
)


def write(path: Path, shown: xr.Dataset, fit: Any) -> None:
    buffer = bytearray()
    manifest = json.dumps(encode(fit, buffer, kinds_of(VERSION)), separators=(",", ":")).encode()
    try:
        _restore(manifest, bytes(buffer), VERSION)
    except _UNRESTORABLE as error:
        raise TypeError(
            f"Cannot save this fit, since load could not restore one of its labels ({error}). Use "
            "text, numbers or dates of a plain type as labels."
        ) from error
    # Built in memory, because HDF5 kills the process when a write fails part-way.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        # Not `to_netcdf`, which would ask any active cluster for a lock.
        store = xr.backends.H5NetCDFStore(file, mode="w", lock=False)
        shown.assign_attrs(sdrscale_format=VERSION).dump_to_store(store)
        group = file.create_group(_GROUP)
        group.attrs["sha256"] = _digest(manifest, buffer)
        for name, content in (("manifest", manifest), ("buffer", buffer)):
            group.dimensions[f"{name}_byte"] = len(content)
            group.create_variable(name, (f"{name}_byte",), data=np.frombuffer(content, "u1"))
    with _replacing(path) as draft:
        draft.write_bytes(image.getbuffer())


def _restore(manifest: bytes, buffer: bytes, version: int) -> Any:
    return build(decode(json.loads(manifest), buffer, kinds_of(version)), version)


def read(path: Path) -> Any:
    contents = _checked_contents(path)
    try:
        return _restore(*contents)
    except _UNRESTORABLE as error:
        raise ValueError(
            f"{path} holds a fit that this version of sdrscale cannot restore ({error}). If a "
            "newer version wrote it, upgrade sdrscale."
        ) from error


def _checked_contents(path: Path) -> tuple[bytes, bytes, int]:
    # Opened here, so that a missing or forbidden file gets Python's own error.
    with path.open("rb") as stream:
        if not h5py.is_hdf5(path):
            raise ValueError(f"{path} is not a saved fit: it is not a NetCDF-4 file.")
        with _reporting_damage(path):
            file = h5py.File(stream, "r")
        with file:
            with _reporting_damage(path):
                version = file.attrs.get("sdrscale_format")
            version = _checked_version(path, version)
            with _reporting_damage(path):
                group = file[_GROUP]
                manifest, buffer = (group[name][:].tobytes() for name in ("manifest", "buffer"))
                if np.ravel(group.attrs["sha256"]).astype(str)[0] != _digest(manifest, buffer):
                    raise ValueError("its checksum does not match")
    return manifest, buffer, version


def _checked_version(path: Path, version: Any) -> int:
    if version is None:
        raise ValueError(
            f"{path} is not a saved fit: it has no sdrscale_format attribute. load reads what "
            "fit.save wrote; open other NetCDF files with xarray.open_dataset."
        )
    if (found := np.ravel(version).tolist()) not in [[known] for known in range(1, VERSION + 1)]:
        raise ValueError(
            f"{path} has format version {', '.join(map(repr, found))}, but this sdrscale reads "
            f"versions 1 to {VERSION}. Upgrade sdrscale to read a newer file."
        )
    return int(found[0])


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise ValueError(
            f"{path} is truncated or damaged ({error}). Copy it again from where fit.save wrote "
            "it, or save the fit again."
        ) from error


def _digest(manifest: bytes, buffer: bytes | bytearray) -> str:
    digest = hashlib.sha256(manifest)
    digest.update(buffer)
    return digest.hexdigest()


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft beside the target, which takes its place only once it is whole and on disk."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save to {path}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save to {path}: it is not a regular file. Give a file name.")
    draft = target.with_name(f".sdrscale-{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
