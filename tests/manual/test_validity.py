"""The manual's settings, commands and links are valid."""

import re
import shlex

import pytest

from depute import config
from depute.cli.app import load

from support.manual import PAGES, blocks


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_example_of_settings_is_valid():
    examples = [block for block in blocks("toml") if "mcp_servers" not in block]  # That one is Codex's.
    assert len(examples) > 10
    for example in examples:
        config.parse(example)


def test_every_example_of_a_command_is_one_that_depute_takes():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
    examples = [shlex.split(line.partition(" | ")[0], comments=True) for line in lines if line.startswith("depute ")]
    assert len(examples) > 30
    for _, *words in examples:
        command = load(words.pop(0))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("depute", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
