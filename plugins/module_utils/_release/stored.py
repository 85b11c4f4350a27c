"""What the cluster has stored about a Helm release: Helm's own record, and ours."""

from __future__ import annotations

import base64
import gzip
import json
from dataclasses import dataclass, field

from .._cluster.api import Api
from .._cluster.objects import OURS, Obj, annotations_of, labels_of
from .._cluster.resources import SECRETS, Query
from .._findings import Finding, StopError
from .._values.files import documents
from .._values.tree import Values

RECORD_NAME = "gpuops-bringup"
_FORMAT = 1


@dataclass(frozen=True)
class Release:
    """`status` and `revision` are the newest revision's. The rest is from the one that is deployed, if any is."""

    name: str
    namespace: str
    status: str
    revision: int
    deployed_revision: int | None
    version: str
    defaults: Values
    values: Values
    manifest: str
    secret: Obj

    def objects(self) -> list[Obj]:
        return documents(self.manifest)


@dataclass(frozen=True)
class Record:
    """Which of a release's values we derived, and which came from the user's settings."""

    derived: Values = field(default_factory=dict)
    applied: Values = field(default_factory=dict)


def release_of(item: Obj) -> tuple[str, str] | None:
    """The name and namespace of the release that made this object."""
    notes = annotations_of(item)
    name, namespace = notes.get("meta.helm.sh/release-name"), notes.get("meta.helm.sh/release-namespace")
    return (name, namespace) if name and namespace else None


def read_release(api: Api, name: str, namespace: str) -> Release | None:
    secrets = api.list(Query(SECRETS, namespace, f"owner=helm,name={name},status!=superseded"))
    revisions = sorted(secrets, key=lambda secret: -int(labels_of(secret)["version"]))
    if not revisions or labels_of(revisions[0])["status"] == "uninstalled":
        return None
    deployed = next((secret for secret in revisions if labels_of(secret)["status"] == "deployed"), None)
    secret = deployed or revisions[0]
    stored = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    return Release(
        name,
        namespace,
        status=labels_of(revisions[0])["status"],
        revision=int(labels_of(revisions[0])["version"]),
        deployed_revision=stored["version"] if deployed else None,
        version=stored["chart"]["metadata"]["version"],
        defaults=stored["chart"].get("values") or {},
        values=stored.get("config") or {},
        manifest=stored.get("manifest", ""),
        secret=secret,
    )


def read_record(api: Api, namespace: str) -> Record:
    secret = api.get(SECRETS, RECORD_NAME, namespace)
    if secret is None:
        return Record()
    stored = json.loads(base64.b64decode(secret["data"]["record.json"]))
    if stored["format"] > _FORMAT:
        summary = f"a later version of this collection wrote the Secret {namespace}/{RECORD_NAME}"
        raise StopError(Finding("record-too-new", summary, "upgrade the collection"))
    return Record(stored["derived"], stored["applied"])


def write_record(api: Api, namespace: str, record: Record) -> None:
    """It is a Secret because users' values can hold passwords."""
    stored = {"format": _FORMAT, "derived": record.derived, "applied": record.applied}
    api.apply(SECRETS, our_secret(RECORD_NAME, namespace, {"record.json": json.dumps(stored)}))


def our_secret(name: str, namespace: str, texts: dict[str, str]) -> Obj:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return {"metadata": {"name": name, "namespace": namespace, "labels": OURS}, "data": data}
