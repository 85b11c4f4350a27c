"""What the cluster has stored about a Helm release: Helm's own record, and ours."""

from __future__ import annotations

import base64
import gzip
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Sequence

from .._cluster.objects import OURS, Obj, annotations_of, labels_of
from .._cluster.resources import SECRETS, Query
from .._findings import Finding, StopError
from .._values.chart import Chart, from_release
from .._values.files import documents
from .._values.tree import Values

if TYPE_CHECKING:
    from .._cluster.api import Api

RECORD_NAME = "gpuops-bringup"
# Helm copies labels to later revisions, so this one counts only where its value is the revision's own number.
REVISION_MARK = "gpuops.bringup/revision"
_FORMAT = 1


@dataclass(frozen=True)
class Release:
    """`secret` is Helm's record of the deployed revision, or else of the newest. `later` did not get deployed."""

    name: str
    namespace: str
    secret: Obj
    later: Sequence[Obj] = ()

    @property
    def newest(self) -> Obj:
        return self.later[-1] if self.later else self.secret

    @property
    def status(self) -> str:
        return labels_of(self.newest)["status"]

    @property
    def revision(self) -> int:
        return _number(self.newest)

    @property
    def deployed_revision(self) -> int | None:
        return _number(self.secret) if labels_of(self.secret)["status"] == "deployed" else None

    @property
    def left_pending_by_us(self) -> bool:
        return self.status in ("pending-install", "pending-upgrade") and labels_of(self.newest).get(
            REVISION_MARK
        ) == str(self.revision)

    @property
    def born(self) -> str:
        """To the second, since Helm's versions write the rest differently."""
        return str(self._stored["info"]["first_deployed"])[: len("2000-01-01T00:00:00")]

    @property
    def values(self) -> Values:
        return self._stored.get("config") or {}

    @cached_property
    def chart(self) -> Chart:
        return from_release(self._stored["chart"])

    @cached_property
    def objects(self) -> list[Obj]:
        return documents(self._stored.get("manifest", ""))

    def hooks(self) -> list[Obj]:
        return [item for hook in self._stored.get("hooks") or () for item in documents(hook["manifest"])]

    def attempts(self) -> list[list[Obj]]:
        """The objects of each later revision, some of which may have been applied."""
        return [documents(_unpack(secret).get("manifest", "")) for secret in self.later]

    @cached_property
    def _stored(self) -> Obj:
        return _unpack(self.secret)


@dataclass(frozen=True)
class Record:
    """What we know about a release that Helm does not.

    `applied` came from the user's settings, and `earlier` from those before them, while Helm has yet to succeed.
    `derived` hold where no setting does: what suited the fleet, and what a setting displaced.
    `born` ties the record to one release. It is empty while our first install is under way.
    """

    derived: Values = field(default_factory=dict)
    applied: Values = field(default_factory=dict)
    earlier: list[Values] = field(default_factory=list)
    born: str = ""
    installed: bool = False
    crds: list[str] = field(default_factory=list)

    def about(self, release: Release | None) -> Record:
        """The record outlives a `helm uninstall`, and says nothing about a release that someone made after that."""
        if release and (self.born == release.born or (not self.born and REVISION_MARK in labels_of(release.secret))):
            return self
        return Record(crds=self.crds)


def release_of(item: Obj) -> tuple[str, str] | None:
    """The name and namespace of the release that made this object."""
    notes = annotations_of(item)
    name, namespace = notes.get("meta.helm.sh/release-name"), notes.get("meta.helm.sh/release-namespace")
    return (name, namespace) if name and namespace else None


def read_release(api: Api, name: str, namespace: str) -> Release | None:
    revisions = sorted(api.list(Query(SECRETS, namespace, f"owner=helm,name={name},status!=superseded")), key=_number)
    states = [labels_of(secret)["status"] for secret in revisions]
    if states[-1:] in ([], ["uninstalled"]):
        return None
    index = max((index for index, state in enumerate(states) if state == "deployed"), default=len(states) - 1)
    return Release(name, namespace, revisions[index], revisions[index + 1 :])


def description_of(secret: Obj) -> str:
    """Helm's own words on how a revision ended."""
    return "" if labels_of(secret)["status"] == "deployed" else str(_unpack(secret)["info"].get("description", ""))


def mark_failed(api: Api, release: Release) -> None:
    """Helm goes on from a failed revision. A rollback would undo what the next upgrade has to do again."""
    stored = _unpack(release.newest)
    stored["info"].update(status="failed", description="Interrupted")
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(stored).encode()))).decode()
    metadata = {"labels": {"status": "failed"}, "resourceVersion": release.newest["metadata"]["resourceVersion"]}
    api.patch(SECRETS, release.newest, {"metadata": metadata, "data": {"release": packed}})


def read_record(api: Api, namespace: str) -> Record:
    secret = api.get(SECRETS, RECORD_NAME, namespace)
    if secret is None:
        return Record()
    stored = json.loads(base64.b64decode(secret["data"]["record.json"]))
    if stored.pop("format") > _FORMAT:
        summary = f"a later version of this collection wrote the Secret {namespace}/{RECORD_NAME}"
        raise StopError(Finding("record-too-new", summary, "upgrade the collection"))
    return Record(**stored)


def write_record(api: Api, namespace: str, record: Record) -> None:
    """It is a Secret because users' values can hold passwords."""
    api.apply(
        SECRETS, our_secret(RECORD_NAME, namespace, {"record.json": json.dumps({"format": _FORMAT, **asdict(record)})})
    )


def our_secret(name: str, namespace: str, texts: dict[str, str]) -> Obj:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return {"metadata": {"name": name, "namespace": namespace, "labels": OURS}, "data": data}


def _number(secret: Obj) -> int:
    return int(labels_of(secret)["version"])


def _unpack(secret: Obj) -> Obj:
    stored: Obj = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    return stored
