"""The kubelet of every simulated node, and the stand-in operator. It works only when a watch brings news."""

import collections
import contextlib
import http.server
import json
import queue
import ssl
import threading
import time
import traceback
from urllib.parse import urlsplit

from .fleet_pods import FAULT, GPU, OTHERS, REPLICAS, Fate, Machine, gpus_of, script_of
from .kube import Kube
from .node import Node
from .paths import CA, STATE
from .standins.operator import Operator

PODS, NODES = "/api/v1/pods", "/api/v1/nodes"
ENDED = ("Succeeded", "Failed")
_WORKERS = 8


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class Kubelet:
    """One node's. `sent` has the fates last reported for each pod, and `held` its devices by container."""

    def __init__(self, kube, machine, logs, wake):
        self.kube, self.machine, self.logs, self.wake = kube, machine, logs, wake
        self.sent, self.held, self.started, self.ended = {}, {}, {}, set()
        self.ready, self.offered = True, len(machine.cards) if "plugin" in machine.own else 0

    def sync(self, node, pods):
        machine = self.machine
        machine.fault = node["metadata"].get("annotations", {}).get(FAULT)
        if "plugin" in machine.own:
            machine.replicas = int(node["metadata"]["labels"].get(REPLICAS, 1))
        if machine.fault == "down":
            self._report_node(False, self.offered)
            return
        for pod in (pod for pod in pods.values() if pod["metadata"].get("deletionTimestamp")):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            self.kube.call("DELETE", path_of(pod), options)
        self.ended &= pods.keys()
        live = {
            uid: pod
            for uid, pod in pods.items()
            if uid not in self.ended and "deletionTimestamp" not in pod["metadata"]
        }
        self.held, self.sent = ({uid: old[uid] for uid in old if uid in live} for old in (self.held, self.sent))
        for uid in [uid for uid in live if uid not in self.held and not self._admit(uid, live[uid])]:
            del live[uid]
        before, known, machine.has = machine.has, None, set(machine.own)
        while known != machine.has:  # Until no container provides anything new.
            known = set(machine.has)
            fates = {uid: self._fates(pod, self.held[uid]) for uid, pod in live.items()}
        machine.write_files(before)
        self._report_node(True, len(machine.cards) * machine.replicas if "plugin" in machine.has else 0)
        for uid, pod in live.items():
            if fates[uid] != self.sent.get(uid):
                self._report(pod, fates[uid])
            if time.monotonic() - self.started[uid] >= pod["spec"].get("activeDeadlineSeconds", float("inf")):
                self._fail(pod, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline")

    def _admit(self, uid, pod):
        taken = {
            slot
            for other, held in self.held.items()
            if other not in self.ended
            for slots in held.values()
            for slot in slots
        }
        free = [slot for slot in range(self.offered) if slot not in taken]
        wanted = {container["name"]: gpus_of(container) for container in pod["spec"]["containers"]}
        if sum(wanted.values()) > len(free):
            self._fail(pod, "UnexpectedAdmissionError", f"Allocate failed: too few devices are available for {GPU}")
            return False
        self.held[uid] = {name: [free.pop(0) for _ in range(count)] for name, count in wanted.items()}
        self.started[uid] = time.monotonic()
        return True

    def _fates(self, pod, held):
        """By container. It is empty if the pod has no sandbox, and ends at the first init container not done."""
        machine, fates = self.machine, {}
        if pod["spec"].get("runtimeClassName") and not machine.has_handler:
            return fates
        for container in pod["spec"].get("initContainers", ()):
            fates[container["name"]] = machine.run(pod, container, [])
            if fates[container["name"]].code != 0:
                return fates
        for container in pod["spec"]["containers"]:
            cards = [machine.cards[slot % len(machine.cards)] for slot in held[container["name"]]]
            fates[container["name"]] = machine.run(pod, container, cards)
        return fates

    def _report(self, pod, fates):
        spec, metadata = pod["spec"], pod["metadata"]
        absent = Fate(waiting="PodInitializing" if spec.get("initContainers") else "ContainerCreating")
        init, main = (
            [self._status(pod, item, fates.get(item["name"], absent), key) for item in spec.get(key, ())]
            for key in ("initContainers", "containers")
        )
        if all("terminated" in status["state"] for status in main):
            phase = "Failed" if any(fate.code for fate in fates.values()) else "Succeeded"
        else:
            phase = "Running" if all(status.get("containerID") for status in main) else "Pending"
        truths = {"PodScheduled": True, "Initialized": all(status["ready"] for status in init)}
        truths |= dict.fromkeys(("Ready", "ContainersReady"), all(status["ready"] for status in main))
        conditions = [{"type": kind, "status": str(true), "lastTransitionTime": now()} for kind, true in truths.items()]
        self.logs.update(
            {f"{metadata['namespace']}/{metadata['name']}/{name}": fate.log for name, fate in fates.items()}
        )
        status = {"phase": phase, "conditions": conditions, "initContainerStatuses": init, "containerStatuses": main}
        self._patch(pod, {**status, "startTime": now()})
        self.sent[metadata["uid"]] = fates
        if phase not in ENDED and "activeDeadlineSeconds" in spec:
            threading.Timer(spec["activeDeadlineSeconds"], self.wake).start()
        if not fates:
            reason = f'failed to get sandbox runtime: no runtime for "{spec["runtimeClassName"]}" is configured'
            self._warn(pod, "FailedCreatePodSandBox", f"Failed to create pod sandbox: {reason}")

    def _status(self, pod, container, fate, group):
        status = {"name": container["name"], "image": container["image"], "ready": False, "restartCount": 0}
        if fate.waiting:
            return {**status, "state": {"waiting": {"reason": fate.waiting, "message": fate.log}}}
        status["containerID"] = f"containerd://{pod['metadata']['uid']}-{container['name']}"
        if fate.code is None:
            return {
                **status,
                "ready": group == "containers",
                "started": True,
                "state": {"running": {"startedAt": now()}},
            }
        end = {"exitCode": fate.code, "reason": "Error" if fate.code else "Completed"}
        end |= {"startedAt": now(), "finishedAt": now()}
        if "termination-log" in script_of(container):
            end["message"] = fate.log
        if fate.code and pod["spec"]["restartPolicy"] != "Never":
            again = {"waiting": {"reason": "CrashLoopBackOff"}}
            return {**status, "restartCount": 3, "state": again, "lastState": {"terminated": end}}
        return {**status, "ready": group != "containers" and not fate.code, "state": {"terminated": end}}

    def _fail(self, pod, reason, message):
        if pod["metadata"]["uid"] not in self.ended:
            self._patch(pod, {"phase": "Failed", "reason": reason, "message": message})

    def _patch(self, pod, status):
        self.kube.patch(f"{path_of(pod)}/status", {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status})
        if status["phase"] in ENDED:
            self.ended.add(pod["metadata"]["uid"])

    def _warn(self, pod, reason, message):
        about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        event = {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": now(), "count": 1}
        event |= {"metadata": {"generateName": f"{about['name']}."}, "involvedObject": {"kind": "Pod", **about}}
        self.kube.call("POST", f"/api/v1/namespaces/{about['namespace']}/events", event)

    def _report_node(self, ready, offered):
        if (ready, offered) == (self.ready, self.offered):
            return
        silent = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
        condition = {"type": "Ready", "lastTransitionTime": now(), **({"status": "True"} if ready else silent)}
        status = {"conditions": [condition]}
        if offered != self.offered:  # A plugin that goes away leaves its capacity.
            status |= {"capacity": {GPU: str(offered or self.offered)}, "allocatable": {GPU: str(offered)}}
        self.kube.patch(f"{NODES}/{self.machine.node.name}/status", {"status": status})
        self.ready, self.offered = ready, offered


class Simulator(Kube):
    """To the operator it is a client whose long lists cost no request."""

    def __init__(self):
        super().__init__()
        self.images = json.loads((STATE / "images.json").read_text())
        self.nodes, self.pods, self.kubelets, self.logs = {}, collections.defaultdict(dict), {}, {}
        self.queues = [queue.SimpleQueue() for _ in range(_WORKERS)]
        self.queued, self.news = set(), threading.Event()

    def items(self, path):
        if path == PODS:
            return [pod for pods in list(self.pods.values()) for pod in list(pods.values())]
        return list(self.nodes.values()) if path == NODES else super().items(path)

    def wake(self, name):
        if name not in self.queued:
            self.queued.add(name)
            self.queues[hash(name) % _WORKERS].put(name)

    def follow_nodes(self):
        for kind, node in self.follow(NODES):
            name = node["metadata"]["name"]
            if kind == "DELETED":
                self.nodes.pop(name, None)
                self.kubelets.pop(name, None)
            else:
                self.nodes[name] = node
                self.wake(name)
            self.news.set()

    def follow_pods(self):
        for kind, pod in self.follow(PODS, labelSelector=f"!{OTHERS}", fieldSelector="spec.nodeName!="):
            name, uid = pod["spec"]["nodeName"], pod["metadata"]["uid"]
            if kind == "DELETED":
                self.pods[name].pop(uid, None)
            else:
                self.pods[name][uid] = pod
            self.wake(name)
            if pod["metadata"].get("ownerReferences"):
                self.news.set()

    def work(self, names):
        for name in iter(names.get, None):
            self.queued.discard(name)
            node = self.nodes.get(name)
            if node is None:
                continue
            if name not in self.kubelets:
                machine = Machine(Node(name), self.images)
                self.kubelets[name] = Kubelet(self, machine, self.logs, lambda name=name: self.wake(name))
            try:
                self.kubelets[name].sync(node, dict(self.pods[name]))
            except RuntimeError:  # The API server is away, or the object has changed.
                traceback.print_exc()
                threading.Timer(0.5, self.wake, [name]).start()

    def operate(self):
        operator = Operator()
        operator.kube = self
        while True:
            self.news.wait(1)  # Its ClusterPolicy is polled, which is one small request.
            self.news.clear()
            with contextlib.suppress(RuntimeError, KeyError):  # The next round starts afresh.
                operator.reconcile()
            time.sleep(0.1 + len(self.nodes) / 1000)


def serve(logs):
    class Logs(http.server.BaseHTTPRequestHandler):
        protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

        def do_GET(self):
            text = logs.get(urlsplit(self.path).path.removeprefix("/containerLogs/"))
            data = ("container is waiting to start" if text is None else text).encode()
            self.send_response_only(400 if text is None else 200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    http.server.ThreadingHTTPServer.request_queue_size = 256
    server = http.server.ThreadingHTTPServer(("", 10250), Logs)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CA, CA.with_suffix(".key"))
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print("serving", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    simulator = Simulator()
    for job in (simulator.follow_nodes, simulator.follow_pods, simulator.operate):
        threading.Thread(target=job).start()
    for names in simulator.queues:
        threading.Thread(target=simulator.work, args=[names]).start()
    serve(simulator.logs)
