"""The table of docs/troubleshooting.md. `python -m tests.codes` adds and drops rows; their wording is the page's."""

import ast
import re
from pathlib import Path

from plugins.module_utils._diagnosis.signatures import SIGNATURES
from plugins.module_utils._values import problems

PROJECT = Path(__file__).parents[1]
PAGE = PROJECT / "docs/troubleshooting.md"
HEADER = "| Code | What is wrong | What you may have seen |\n|---|---|---|\n"
UNWORDED = "(say what is wrong)"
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
    codes = {*(item.code for item in SIGNATURES), *_in_source(), problems.UNKNOWN_KEY, problems.INVALID}
    assert set(_SEEN) <= codes
    lines, worded = [], dict(re.findall(r"^\| `(.*?)` \| (.*?) \|", PAGE.read_text(), re.MULTILINE))
    for code in sorted(codes):
        seen = [*_SEEN.get(code, ()), *(item.example for item in SIGNATURES if item.code == code)]
        cells = [f"`{code}`", worded.get(code, UNWORDED), "<br>".join(f"`{line}`" for line in seen)]
        lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |\n")
    return PAGE.read_text().partition(HEADER)[0] + HEADER + "".join(lines)


def _in_source():
    """A code is a finding's first argument, the value of a variable named so, or the start of a table's row."""
    for node in (node for file in PROJECT.glob("plugins/**/*.py") for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Call) and re.search("(?i)finding|problem", ast.unparse(node.func)):
            places = node.args[:1]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "code":
            places = ast.walk(node.value)
        elif isinstance(node, ast.Tuple) and len(node.elts) > 2 and ast.unparse(node.elts[-1]).count(" ") > 3:
            places = node.elts[:1]
        else:
            continue
        yield from (
            item.value for item in places if isinstance(item, ast.Constant) and _CODE.fullmatch(str(item.value))
        )


if __name__ == "__main__":
    PAGE.write_text(page())
