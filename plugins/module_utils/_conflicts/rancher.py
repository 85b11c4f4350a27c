"""Uninstall an App through Rancher's own API, as its UI does."""

from __future__ import annotations

from typing import Any, Mapping
from urllib.error import HTTPError
from urllib.parse import quote

from ansible.module_utils.urls import ConnectionError as UrlError
from ansible.module_utils.urls import open_url

from .._cluster.api import Api
from .._cluster.objects import annotations_of
from .._cluster.resources import NAMESPACES
from .._release.stored import Release


def uninstall(api: Api, rancher: Mapping[str, Any], release: Release) -> str:
    """Return what went wrong, or nothing. Rancher answers at once, and runs Helm afterwards."""
    system = api.get(NAMESPACES, "kube-system")
    cluster = annotations_of(system).get("field.cattle.io/projectId", "").partition(":")[0] if system else ""
    if not cluster:  # A guess could uninstall another cluster's App.
        return "the namespace kube-system is in no Rancher project, so this cluster's ID in Rancher is not known"
    parts = (quote(part, safe="") for part in (cluster, release.namespace, release.name))
    url = "{}/k8s/clusters/{}/v1/catalog.cattle.io.apps/{}/{}?action=uninstall".format(
        rancher["url"].rstrip("/"), *parts
    )
    headers = {"Authorization": f"Bearer {rancher['token']}", "Content-Type": "application/json"}
    try:
        open_url(
            url,
            data=b"{}",
            headers=headers,
            method="POST",
            follow_redirects="none",
            ca_path=rancher["ca_file"],
            use_netrc=False,
        )
    except HTTPError as error:
        return f"Rancher answered {error.code} {error.reason}"
    except (OSError, ValueError, UrlError) as error:
        return f"cannot reach Rancher: {error}"
    return ""
