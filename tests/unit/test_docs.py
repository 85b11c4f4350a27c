import importlib
import os
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from plugins.module_utils._entry import Call
from plugins.module_utils._release import offline
from plugins.plugin_utils import _settings
from plugins.plugin_utils._variables import variables as table
from tests import codes, variables

PROJECT = codes.PROJECT
PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"), *PROJECT.glob("roles/*/README.md")]
EXAMPLES = {
    **{
        f"{page.relative_to(PROJECT)}-{index}": text
        for page in PAGES
        for index, text in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()))
    },
    **{
        file.stem: text
        for file in PROJECT.glob("plugins/*/*.py")
        for text in re.findall(r'(?s)EXAMPLES = r"""(.*?)"""', file.read_text())
    },
    "inventory": (PROJECT / "examples/inventory.yml").read_text(),
}


def pairs(node):
    """Every key and value, at any depth. Templates and vaulted text are left out."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            text = yaml.serialize(value)
            yield (
                key.value,
                value,
                None if "{{" in text or "!vault" in text else yaml.SafeLoader("").construct_document(value),
            )
            yield from pairs(value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from pairs(item)


@pytest.mark.parametrize("made", [codes, variables])
def test_the_pages_that_are_made_from_the_source_are_current(made):
    assert made.PAGE.read_text() == made.page(), f"run `python -m {made.__name__}`"
    assert codes.UNWORDED not in made.page()


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_examples_use_real_variables_and_options(name, request):
    known = variables.page() + (PROJECT / "docs/reference.md").read_text()
    for key, node, value in pairs(yaml.compose(EXAMPLES[name])):
        module = key.removeprefix("gpuops.bringup.")
        if module != key:
            source = importlib.import_module(f"plugins.modules.{module}")
            options = yaml.safe_load(source.DOCUMENTATION).get("options", {})
            spec = getattr(source, "ARGUMENTS", {name: {"type": "raw"} for name in options})
            assert {item.value for item, _ in node.value or ()} <= set(spec)
            assert not (value and ArgumentSpecValidator(spec).validate(value).error_messages)
        elif key.startswith("gpu_") and key != "gpu_nodes":
            assert f"`{key}`" in known
            assert key not in table() or _settings.checked(table()[key], value)[1] is None
        if key == "gpu_operator_values" and value and os.environ.get("GPU_OPERATOR_CHART"):
            request.getfixturevalue("helm")
            options = dict.fromkeys(("version", "proxy", "mirror", "kubernetes_version"))
            options |= {"chart": os.environ["GPU_OPERATOR_CHART"], "release_values": value, "values_files": []}
            assert offline.run(Call(options))["valid"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall("(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
