"""A real etcd, API server, scheduler and controller manager."""

import json

from . import certificates
from .kube import ADMIN_TOKEN, AUDITED_TOKEN, NOBODY_TOKEN, Kube, kubeconfig
from .outside import HOSTS
from .paths import CA, CONTROL_PLANE, KUBECONFIG, STATE
from .processes import start, until

KEY = STATE / "ca.key"
AUDIT_LOG = STATE / "audit.jsonl"
_CLIENT = [f"--kubeconfig={KUBECONFIG}", "--leader-elect=false", "--secure-port=0"]

# As on a hardened cluster, privileged pods need a label on their namespace.
POD_SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline"},
}


def launch():
    certificates.make(CA, CONTROL_PLANE, *HOSTS)  # It serves the API server and all that is outside.
    KUBECONFIG.write_text(kubeconfig())
    KUBECONFIG.chmod(0o600)
    (STATE / "tokens.csv").write_text(
        f"{ADMIN_TOKEN},admin,1,system:masters\n{NOBODY_TOKEN},nobody,2\n{AUDITED_TOKEN},audited,3,system:masters\n"
    )
    rule = {"level": "Metadata", "users": ["audited"], "omitStages": ["ResponseStarted", "ResponseComplete"]}
    (STATE / "audit.json").write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}))
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": POD_SECURITY}],
    }
    (STATE / "admission.json").write_text(json.dumps(admission))
    start("etcd", "etcd", f"--data-dir={STATE}/etcd", "--heartbeat-interval=20", "--election-timeout=100")
    start(
        "apiserver",
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={CONTROL_PLANE}",
        f"--tls-cert-file={CA}",
        f"--tls-private-key-file={KEY}",
        f"--token-auth-file={STATE}/tokens.csv",
        "--authorization-mode=RBAC",
        f"--admission-control-config-file={STATE}/admission.json",
        f"--audit-policy-file={STATE}/audit.json",
        f"--audit-log-path={AUDIT_LOG}",
        "--allow-privileged",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={KEY}",
        f"--service-account-signing-key-file={KEY}",
        "--kubelet-preferred-address-types=InternalIP",
    )


def finish(*controller_flags):
    """Wait for the API server, then start what needs it."""
    kube = Kube()
    until("the API server", lambda: kube.get("/api/v1/namespaces/default/services/kubernetes"))
    start_scheduler()
    start(
        "controllers",
        "kube-controller-manager",
        *_CLIENT,
        *controller_flags,
        f"--root-ca-file={CA}",
        f"--flex-volume-plugin-dir={STATE}/flex",
    )


def start_scheduler(*flags):
    start("scheduler", "kube-scheduler", *_CLIENT, *flags)


def audited_requests():
    """Every request made with AUDITED_TOKEN so far."""
    return list(map(json.loads, AUDIT_LOG.read_text().splitlines()))
