"""The table of docs/troubleshooting.md. `python -m tests.codes` adds and drops rows; their wording is the page's."""

import ast
import re
from pathlib import Path

from plugins.module_utils._diagnosis.signatures import SIGNATURES
from plugins.module_utils._values import problems

PROJECT = Path(__file__).parents[1]
PAGE = PROJECT / "docs/troubleshooting.md"
HEADER = "| Code | What is wrong | What you may have seen |\n|---|---|---|\n"
_CODE = re.compile(r"[a-z0-9]+(-[a-z0-9]+)+")
# What Kubernetes and others print for causes that no line of a log gives away.
_SEEN = {
    "driver-image-missing": ["nvcr.io/nvidia/driver:…: not found"],
    "gpus-all-taken": ["Insufficient nvidia.com/gpu"],
    "gpus-not-allocatable": ["Insufficient nvidia.com/gpu"],
    "gpu-resource-renamed": ["Insufficient nvidia.com/gpu"],
    "image-pull-failed": ["ErrImagePull", "ImagePullBackOff"],
    "no-gpu-nodes": ["No GPU node found, watching for new nodes to join the cluster"],
    "node-taint-not-tolerated": ["untolerated taint"],
    "pod-completed": ["0/1 Completed"],
    "pod-refused": ["violates PodSecurity"],
    "pod-requests-no-gpu": ["no CUDA-capable device is detected"],
    "pod-sandbox-failed": ["FailedCreatePodSandBox"],
    "pod-taint-not-tolerated": ["untolerated taint"],
    "release-pending": ["another operation (install/upgrade/rollback) is in progress"],
    "runtime-not-configured": ['no runtime for "nvidia" is configured'],
    "servicemonitor-crd-missing": ["states not ready: [state-dcgm-exporter]"],
    "unexplained-failure": ["CrashLoopBackOff", "OOMKilled", "Init:0/1"],
}


def page():
    rows = {}
    for code, summary in [*((item.code, item.summary) for item in SIGNATURES), *_findings()]:
        rows.setdefault(code, []).append(summary)
    assert set(_SEEN) <= set(rows)
    lines, worded = [], dict(re.findall(r"^\| `(.*?)` \| (.*?) \|", PAGE.read_text(), re.MULTILINE))
    for code, summaries in sorted(rows.items()):
        seen = [*_SEEN.get(code, ()), *(item.example for item in SIGNATURES if item.code == code)]
        best = worded.get(code) or min(summaries, key=lambda text: (len(text) < 16, text.count("…")))
        cells = [f"`{code}`", best, "<br>".join(f"`{line}`" for line in seen)]
        lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |\n")
    return PAGE.read_text().partition(HEADER)[0] + HEADER + "".join(lines)


def _findings():
    """A code and a summary are the first two arguments of a call, or the first two items of a table's row."""
    yield from ((code, "…") for code in (problems.UNKNOWN_KEY, problems.INVALID, "exporter-removed"))
    for file in sorted(PROJECT.glob("plugins/**/*.py")):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        assignments = [node for node in nodes if isinstance(node, ast.Assign)]
        for node in nodes:
            made = isinstance(node, ast.Call) and re.search("(?i)finding|problem", ast.unparse(node.func))
            items = node.args if made else node.elts if isinstance(node, ast.Tuple) and len(node.elts) > 2 else ()
            code, summary = (_text(item, assignments) for item in (*items, None, None)[:2])
            if _CODE.fullmatch(code) and (made or summary.count(" ") > 1 or code.startswith("api-")):
                yield code, summary


def _text(node, assignments):
    if isinstance(node, ast.Name):
        earlier = [
            item for item in assignments if ast.unparse(item.targets[0]) == node.id and item.lineno < node.lineno
        ]
        return _text(max(earlier, key=lambda item: item.lineno).value, assignments) if earlier else "…"
    if isinstance(node, ast.JoinedStr):
        return "".join(_text(part, assignments) for part in node.values)
    if isinstance(node, ast.IfExp):
        return _text(node.orelse, assignments)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else "…"


if __name__ == "__main__":
    PAGE.write_text(page())
