"""The report as JSON, as JUnit XML, and as one HTML page."""

from __future__ import annotations

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jinja2

from ...module_utils._findings import errors, from_dicts, render
from .model import STAGES, Report
from .text import examples, vectoradd

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(folder: Path, report: Report) -> list[str]:
    texts = {"json": json.dumps(report, indent=1), "xml": junit(report), "html": page(report)}
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, text in texts.items():
        (folder / f"gpu-report.{suffix}").write_text(_NOT_IN_XML.sub("", text), "utf-8")
    return [str(folder / f"gpu-report.{suffix}") for suffix in texts]


def junit(report: Report) -> str:
    """A suite for each stage, with a case for each node."""
    root = ElementTree.Element("testsuites", name="gpuops.bringup")
    for stage in STAGES:
        states = [node["stages"][stage] for node in report["nodes"]]
        counts = {
            "tests": len(states),
            "failures": states.count("failed"),
            "skipped": len(states) - states.count("failed") - states.count("passed"),
        }
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            {key: str(count) for key, count in counts.items()},
            name=stage,
            time=str(report["seconds"].get(stage, 0)),
        )
        for node, state in zip(report["nodes"], states):
            case = ElementTree.SubElement(suite, "testcase", classname=node["name"], name=stage)
            causes = errors(from_dicts(node["findings"]))
            if state == "failed":
                ElementTree.SubElement(case, "failure", type=causes[0].code, message=causes[0].summary).text = render(
                    causes
                )
            elif state != "passed":
                ElementTree.SubElement(case, "skipped", message=state)
    for cause in () if report["nodes"] else report["causes"]:  # The run ended before it had a node to blame.
        suite = ElementTree.SubElement(root, "testsuite", name="run", tests="1", failures="1", skipped="0")
        case = ElementTree.SubElement(suite, "testcase", classname="gpuops.bringup", name="run")
        ElementTree.SubElement(case, "failure", type=cause["code"], message=cause["summary"]).text = cause["fix"]
    return ElementTree.tostring(root, encoding="unicode")


def page(report: Report) -> str:
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    return str(template.render(report, stages=STAGES, vectoradd=vectoradd, usage=examples(report)))
