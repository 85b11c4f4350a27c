"""A chart's own files, and what follows from them."""

from __future__ import annotations

import base64
import difflib
import gzip
import io
import re
import tarfile
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path as FilePath
from typing import Iterator, Mapping

from .._cluster.objects import Obj
from .._core.files import MIB, read_limited
from . import templates
from .files import UnreadableError, documents
from .loader import load_all
from .templates import Reads
from .tree import Path, Values, dotted, get, merge

_MAX_BYTES = 100 * MIB  # Helm's own limit.
_FILE_BYTES, _MAX_FILES = 16 * MIB, 10_000
_PARTS = ("Chart.yaml", "values.yaml", "templates/**/*", "crds/**/*", "charts/**/*")


@dataclass(frozen=True)
class Chart:
    """`path` is empty for the copy in a release, which Helm stores without its subcharts."""

    metadata: Values
    own_defaults: Values
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    subcharts: Mapping[str, Chart] = field(default_factory=dict)
    path: str = ""

    @property
    def version(self) -> str:
        return str(self.metadata["version"])

    @cached_property
    def defaults(self) -> Values:
        return merge({key: chart.defaults for key, chart in self.subcharts.items()}, self.own_defaults)

    @cached_property
    def reads(self) -> Reads:
        reads = Reads()
        reads.add(("global",), whole=True)  # Helm's own, which Rancher and others fill.
        self._scan(reads, ())
        return reads

    def texts(self, folder: str) -> dict[str, str]:
        return {
            name: data.decode("utf-8-sig", "replace")
            for name, data in self.files.items()
            if name.startswith(f"{folder}/")
        }

    def crds(self, values: Values) -> list[Obj]:
        """Those that Helm would install with these values."""
        found = [item for text in self.texts("crds").values() for item in documents(text)]
        for key, dependency in self._dependencies():
            if key in self.subcharts and get(values, dependency.get("condition", ""), True):
                found += self.subcharts[key].crds(get(values, key, {}))
        return found

    def schema(self, item: Obj) -> Obj:
        """The object's schema, or nothing if no CRD of the chart defines its kind."""
        key = (item.get("apiVersion", ""), item.get("kind", ""))
        if key not in self._schemas:
            self._schemas[key] = next(self._find_schemas(*key), {})
        return self._schemas[key]

    def value_for(self, field_path: Path) -> Path | None:
        """The value that sets this field of the ClusterPolicy's spec. Nearly always, it has the same path."""
        if self.reads.covers(field_path):
            return field_path
        candidates = self._values_by_field.get(str(field_path[-1]), {})
        close = difflib.get_close_matches(dotted(field_path), candidates, 1, 0.5)
        return candidates[close[0]] if close and candidates[close[0]][0] == field_path[0] else None

    @cached_property
    def _values_by_field(self) -> dict[str, dict[str, Path]]:
        found: dict[str, dict[str, Path]] = {}
        for name, rest in re.findall(
            r"^ *(\w+) *: *(\{\{.*)", "\n".join(self.texts("templates").values()), re.MULTILINE
        ):
            found.setdefault(name, {}).update({dotted(path): path for path in templates.references(rest)})
        return found

    @cached_property
    def _schemas(self) -> dict[tuple[str, str], Obj]:
        return {}

    def _find_schemas(self, api_version: str, kind: str) -> Iterator[Obj]:
        group = api_version.rpartition("/")[0]
        for text in self.texts("crds").values():
            for crd in documents(text) if "." in group and group in text and kind in text else ():
                for version in crd["spec"].get("versions", ()) if get(crd, "spec.names.kind") == kind else ():
                    if f"{crd['spec']['group']}/{version['name']}" == api_version:
                        yield get(version, "schema.openAPIV3Schema", {})
        for chart in self.subcharts.values():
            yield from chart._find_schemas(api_version, kind)

    def _dependencies(self) -> list[tuple[str, Values]]:
        return [(item.get("alias") or item["name"], item) for item in self.metadata.get("dependencies") or ()]

    def _scan(self, reads: Reads, prefix: Path) -> None:
        for text in self.texts("templates").values():
            templates.scan(text, reads, prefix)
        for key, dependency in self._dependencies():
            switches = [
                *dependency.get("condition", "").split(","),
                *(f"tags.{tag}" for tag in dependency.get("tags", ())),
            ]
            for switch in filter(None, map(str.strip, switches)):
                reads.add((*prefix, *switch.split(".")), whole=True)
            reads.add((*prefix, key), whole=key not in self.subcharts)
        for key, chart in self.subcharts.items():
            reads.add((*prefix, key, "global"), whole=True)
            chart._scan(reads, (*prefix, key))


def load(path: str) -> Chart:
    """From a folder or an archive."""
    place, reader = FilePath(path), _Reader()
    try:
        files = reader.folder(place) if place.is_dir() else reader.archive(read_limited(place, _MAX_BYTES))
        return _from_files(files, reader, path)
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableError("it is not a whole .tgz archive") from error
    except OSError as error:
        raise UnreadableError(f"{error.filename}: {error.strerror}") from error
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableError("its Chart.yaml or its subcharts do not have the shape that Helm gives them") from error


def from_release(stored: Obj) -> Chart:
    entries = [*(stored.get("templates") or ()), *(stored.get("files") or ())]
    files = {entry["name"]: base64.b64decode(entry["data"] or "") for entry in entries}
    return Chart(stored["metadata"], stored.get("values") or {}, files)


class _Reader:
    """Keeps count of a chart's files, so that the limits hold for it and its subcharts together."""

    def __init__(self) -> None:
        self._bytes = self._files = 0

    def folder(self, place: FilePath) -> dict[str, bytes]:
        files = {}
        for file in (file for part in _PARTS if (place / "Chart.yaml").exists() for file in place.glob(part)):
            if file.is_file():
                name = file.relative_to(place).as_posix()
                self._count(name, file.stat().st_size)
                files[name] = read_limited(file, _FILE_BYTES)
        return files

    def archive(self, packed: bytes) -> dict[str, bytes]:
        files, unpacked = {}, gzip.GzipFile(fileobj=io.BytesIO(packed)).read(_MAX_BYTES + 1)
        if len(unpacked) > _MAX_BYTES:
            raise UnreadableError(f"unpacked, it is larger than {_MAX_BYTES // MIB} MiB")
        with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as archive:
            for member in archive:
                self._count(member.name, member.size)
                content = archive.extractfile(member) if member.isfile() else None
                if content:
                    files[member.name.partition("/")[2]] = content.read()
        return files

    def _count(self, name: str, size: int) -> None:
        self._bytes, self._files = self._bytes + size, self._files + 1
        if size > _FILE_BYTES:
            raise UnreadableError(f"its file {name} is larger than {_FILE_BYTES // MIB} MiB")
        if self._bytes > _MAX_BYTES or self._files > _MAX_FILES:
            raise UnreadableError(f"it is larger than {_MAX_BYTES // MIB} MiB, or has over {_MAX_FILES} files")


def _from_files(files: Mapping[str, bytes], reader: _Reader, path: str = "") -> Chart:
    metadata, defaults = (next(load_all(files.get(name, b"")), None) or {} for name in ("Chart.yaml", "values.yaml"))
    if not (isinstance(metadata, dict) and isinstance(defaults, dict) and metadata.keys() >= {"name", "version"}):
        raise UnreadableError("it has no Chart.yaml with a name and a version")
    inner: dict[str, dict[str, bytes]] = {}
    for name, data in files.items():
        folder, _, rest = name[len("charts/") :].partition("/")
        if name.startswith("charts/") and rest:
            inner.setdefault(folder, {})[rest] = data
        elif name.startswith("charts/") and name.endswith(".tgz"):
            inner[folder] = reader.archive(data)
    aliases = {item["name"]: item.get("alias") for item in metadata.get("dependencies") or ()}
    charts = [_from_files(subchart, reader) for subchart in inner.values()]
    subcharts = {aliases.get(chart.metadata["name"]) or chart.metadata["name"]: chart for chart in charts}
    return Chart(metadata, defaults, files, subcharts, path)
