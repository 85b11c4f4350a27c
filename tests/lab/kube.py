"""The lab's own small client, independent of the product's."""

import json
import time
from urllib.parse import urlencode

import urllib3

from .paths import API, CA

ADMIN_TOKEN = "lab-admin"
NOBODY_TOKEN = "lab-nobody"  # A user who has only the rights that a test grants.
AUDITED_TOKEN = "lab-audited"  # An admin whose requests the API server writes down.


class Kube:
    def __init__(self):
        self._pool = urllib3.PoolManager(ca_certs=str(CA), retries=False, timeout=20, maxsize=16)

    def call(self, method, path, body=None, content_type="application/json"):
        """Return the answer, or None for 404."""
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": content_type}
        try:
            answer = self._pool.request(method, API + path, body=body and json.dumps(body), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise RuntimeError(error) from error
        if answer.status == 404:
            return None
        if answer.status >= 400:
            raise RuntimeError(f"{method} {path}: {answer.data.decode()}")
        return answer.json()

    def get(self, path):
        return self.call("GET", path)

    def items(self, path):
        return (self.get(path) or {}).get("items", [])

    def follow(self, path, **selectors):
        """Yield (kind of event, object) for what is there, and then for each change, for ever."""
        known = {}
        while True:
            try:
                page = self.get(f"{path}?{urlencode(selectors)}")
                listed = {item["metadata"]["uid"]: item for item in page["items"]}
                yield from (("DELETED", item) for uid, item in known.items() if uid not in listed)
                yield from (("ADDED", item) for item in listed.values())
                known = listed
                options = urlencode({**selectors, "watch": 1, "resourceVersion": page["metadata"]["resourceVersion"]})
                headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
                lines = self._pool.request(
                    "GET", f"{API}{path}?{options}", headers=headers, preload_content=False, timeout=None
                )
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":
                        break
                    known[event["object"]["metadata"]["uid"]] = event["object"]
                    if event["type"] == "DELETED":
                        del known[event["object"]["metadata"]["uid"]]
                    yield event["type"], event["object"]
            except (RuntimeError, urllib3.exceptions.HTTPError):
                time.sleep(0.5)

    def patch(self, path, body):
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def apply(self, collection, body):
        path = f"{collection}/{body['metadata']['name']}?fieldManager=lab&force=true"
        return self.call("PATCH", path, body, "application/apply-patch+yaml")


def kubeconfig(token=ADMIN_TOKEN, server=API, ca=CA):
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": str(ca)}}],
            "users": [{"name": "lab", "user": {"token": token}}],
        }
    )
