"""Choosing a format, and getting its bytes from and to the disk."""

import errno
import gc
import gzip
import importlib
import io
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pgmkit.errors import InvalidTypeError, InvalidValueError, PgmkitError, listing, suggestion
from pgmkit.formats.document import MAX_BYTES, Document, check_limit
from pgmkit.formats.writing import check_loadable
from pgmkit.network import BayesNet, MarkovNet

# Each format's module, which has `read(document)` and `write(model)`, and its extensions.
_FORMATS = {
    "json": ("native", ".json"),
    "bif": ("bif", ".bif"),
    "xmlbif": ("xmlbif", ".xmlbif", ".bifxml", ".xbif", ".xml"),
    "net": ("hugin", ".net"),
    "xdsl": ("xdsl", ".xdsl"),
    "uai": ("uai", ".uai"),
    "gaussian-json": ("gaussian_json",),
}
_BY_EXTENSION = {extension: format for format, (_, *extensions) in _FORMATS.items() for extension in extensions}
_CHUNK = 1 << 20


class FileAccessError(PgmkitError, OSError):
    """The system would not read or write a file."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """A file, or the folder for a new one, does not exist."""


class FilePermissionError(FileAccessError, PermissionError):
    """A file or its folder is closed to this user."""


def load(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    encoding: str | None = None,
    custom: Iterable[object] = (),
) -> Any:
    """Read a model file, gzipped or not. No code in it is run, and nothing that it names is imported.

    Args:
        path: The file.
        format: 'json', 'bif', 'xmlbif', 'net', 'xdsl', 'uai' or 'gaussian-json'. By default the extension tells.
        encoding: The text's encoding. By default UTF-8, or what an XML file declares.
        custom: For pgmkit's JSON, your own classes of CPD or prior, and your own learners, that the file names.

    Returns:
        A `BayesNet`, a `MarkovNet` or a fitted classifier.
    """
    file = _checked_path(path)
    module = _module(file, format)
    # Reading makes many objects and no cycles, so collections would only make the time grow faster than the file.
    collecting = gc.isenabled()
    try:
        if collecting:
            gc.disable()
        return _read(file, module, Document(b"", encoding, custom))
    finally:
        if collecting:
            gc.enable()


def save(model: Any, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write a network or a fitted classifier. If anything fails, a file that was there stays whole.

    Args:
        model: What to save. Only pgmkit's JSON holds every model; what a format cannot hold is refused.
        path: The file, which is gzipped if its name ends in '.gz'.
        format: As for `load`.
    """
    if not isinstance(model, BayesNet | MarkovNet) and not hasattr(model, "predict_proba"):
        raise InvalidTypeError(
            f"save(model, path) takes a network or a fitted classifier first, not a {type(model).__name__}."
        )
    file = _checked_path(path)
    module = _module(file, format)
    with _naming(file):
        check_loadable(model)
        data = module.write(model).encode()
        check_limit(len(data), MAX_BYTES, "bytes")
        _replace(file, gzip.compress(data, 6, mtime=0) if file.name.lower().endswith(".gz") else data)


def _checked_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise InvalidTypeError(f"Give the file's path, as a string or a Path, not a {type(path).__name__}.")
    if "\0" in (name := os.fsdecode(path)) or "\n" in name:
        raise InvalidValueError(f"Give the file's path, not its content; got {name[:40]!r}.")
    return Path(os.path.expanduser(name))


def _module(file: Path, format: object) -> Any:
    if format is None:
        format = _BY_EXTENSION.get(os.path.splitext(file.name.lower().removesuffix(".gz"))[1])
        if format is None:
            raise InvalidValueError(
                f"The name {file.name!r} does not tell its format. End it in one of {listing(_BY_EXTENSION)}, "
                f"or pass format= as one of {listing(_FORMATS)}."
            )
    name = str(format).lower()
    name = _BY_EXTENSION.get("." + name.lstrip("."), name)
    if name not in _FORMATS:
        raise InvalidValueError(
            f"format must be one of {listing(_FORMATS)}, not {format!r}.{suggestion(name, _FORMATS)}"
        )
    return importlib.import_module(f"pgmkit.formats.{_FORMATS[name][0]}")


@contextmanager
def _naming(file: Path, document: Document | None = None) -> Iterator[None]:
    """Put the file, and the line if there is one, before any error."""
    try:
        with np.errstate(all="ignore"):  # absurd numbers are refused by the checks that follow their arithmetic
            yield
    except PgmkitError as error:
        error.args = (f"{file}{document.place() if document else ''}: {error}",)
        raise
    except OSError as error:
        kinds = {FileNotFoundError: MissingFileError, PermissionError: FilePermissionError}
        raise kinds.get(type(error), FileAccessError)(error.errno, error.strerror or str(error), str(file)) from None


def _read(file: Path, module: Any, document: Document) -> Any:
    with _naming(file, document):
        document.data = _read_bytes(file)
        if not document.data or document.data.isspace():
            raise InvalidValueError("The file is empty.")
        return module.read(document)


def _read_bytes(file: Path) -> bytes:
    with file.open("rb") as raw:
        check_limit(size := os.fstat(raw.fileno()).st_size, MAX_BYTES, "bytes")
        packed = raw.peek(2).startswith(b"\x1f\x8b")
        if size and not packed:  # a pipe has no size
            return raw.read(size)
        stream, content = gzip.GzipFile(fileobj=raw) if packed else raw, io.BytesIO()
        try:
            while chunk := stream.read(_CHUNK):
                check_limit(content.tell() + len(chunk), MAX_BYTES, "bytes once unpacked")
                content.write(chunk)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidValueError(f"The gzip data is damaged or cut short: {error}.") from None
    return content.getvalue()


def _replace(file: Path, data: bytes) -> None:
    """Write beside the file, then rename over it. A link still leads to it, and its permissions stay."""
    target = Path(os.path.realpath(file))
    old = target.stat().st_mode if target.exists() else None
    if old is not None and not stat.S_ISREG(old):
        raise InvalidValueError("This is a folder or a device. Give the path of a file.")
    if old is not None and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only")
    temporary = target.with_name(f".pgmkit-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as stream:
            if old is not None:
                temporary.chmod(stat.S_IMODE(old))
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
