"""Versions and image names must arrive as they were written. To YAML, 580.10 is the number 580.1."""

from __future__ import annotations

import re
from typing import Any, Iterator

from .problems import INVALID, Problem
from .tree import Values, at, leaves

_NAMES = ("version", "Version", "tag", "Tag", "image", "repository")
_LONG_NUMBER = 1_000_000  # Helm prints this one as 1e+06.
_DIGEST = r"sha(256|512):[0-9a-f]{64,128}"
_TAG = rf"\w[\w.-]{{0,127}}(@{_DIGEST})?|{_DIGEST}"
_IMAGE = r"[\w\[][\w.:/@\[\]-]*"
_SHAPES = {"version": _TAG, "tag": _TAG, "image": _IMAGE, "repository": _IMAGE}
_DRIVER = rf"\d{{3,}}(\.\d+){{0,2}}(-[\w.-]+)?|{_DIGEST}"
_CHART = r"[\w.+*^~<>=!|, -]+"  # Helm also takes a range.
_DIGITS_LOST = "is a number to YAML, which drops a last 0: 580.10 becomes 580.1"
_QUOTE_IT = 'put it in straight quotes, as in "580.10"'


def as_written(key: str, number: float, text: str) -> Any:
    """What a file means by a number. Under the key of a version it is the text, unless Helm would print the same."""
    same = isinstance(number, int) and str(number) == text and number < _LONG_NUMBER
    return text if key.endswith(_NAMES) and not same else number


def lost_digits(inline: Values) -> Iterator[Problem]:
    """For values from a variable, whose text Ansible has not kept."""
    for path, value in leaves(inline):
        if str(path[-1]).endswith(_NAMES) and isinstance(value, float):
            yield Problem(INVALID, path, _DIGITS_LOST, _QUOTE_IT)
        elif str(path[-1]).endswith(_NAMES) and isinstance(value, int) and value >= _LONG_NUMBER:
            yield Problem(INVALID, path, "is a number so long that Helm would print it as 1e+06", "put it in quotes")


def problems(defaults: Values, values: Values) -> Iterator[Problem]:
    """The parts of each image's name. The chart's defaults show which maps name one."""
    for path, value in leaves(values):
        beside = at(defaults, path[:-1])
        names_an_image = isinstance(beside, dict) and ("image" in beside or "repository" in beside)
        shape = _SHAPES.get(path[-1]) if names_an_image and not isinstance(beside.get(path[-1]), dict) else None
        wrong = _misspelt(value, shape, "cannot be part of an image's name") if shape else None
        if wrong and not isinstance(value, float):
            yield Problem(INVALID, path, *wrong)


def driver_version_problem(value: object) -> str:
    """What is wrong with a variable's value and how to correct it, to follow its name. Empty if nothing is."""
    return "; ".join(_misspelt(value, _DRIVER, "is not a driver version, such as 595.91.07 or the branch 595") or ())


def chart_version_problem(value: object) -> str:
    """As `driver_version_problem`."""
    return "; ".join(_misspelt(value, _CHART, "is not a chart version, such as v26.7.0") or ())


def _misspelt(value: object, shape: str, otherwise: str) -> tuple[str, str] | None:
    """What is wrong, and the fix."""
    text = str(value)
    if isinstance(value, float):
        return _DIGITS_LOST, _QUOTE_IT
    if value in (None, "") or (not isinstance(value, (bool, list)) and re.fullmatch(shape, text, re.ASCII)):
        return None
    if re.search(r"\{[{%]|\$", text):
        fix = "write the value itself; Ansible fills in its own variables, but nothing in a values file"
        return "holds a variable that was not filled in", fix
    if re.search("[\u2018-\u201f\u00ab\u00bb]", text):
        return "has curly quotes, which YAML takes as part of the text", _QUOTE_IT
    return otherwise, "type it again, with no space or line end in it"
