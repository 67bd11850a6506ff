"""The manual's links lead somewhere, and the commands, options and imports that it names exist."""

import ast
import importlib
import re
import shlex
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import click
import pytest

from nnbake.cli import main
from support.manual import PAGES, ROOT, blocks, code_spans, shell_commands, tokens

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "models").glob("*.md"))]
COMMANDS = {name: main.get_command(click.Context(main), name) for name in main.list_commands(click.Context(main))}


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in map(urlsplit, filter(None, targets)) if not link.scheme]


def anchors(page):
    """As GitHub makes them."""
    titles = (text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=lambda page: page.name)
def test_links_and_anchors_lead_somewhere(page):
    for link in links(page):
        target = page.parent / unquote(link.path) if link.path else page
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {ROOT / link.path for link in links(PAGES[0])}


def test_the_chart_shows_the_figures_of_the_speed_page():
    pytest.importorskip("matplotlib", reason="needs the train extra")
    import chart

    drawn = set(re.findall(r">([\d.]+)[^<]*</text>", chart.PICTURE.read_text(encoding="utf-8")))
    stated = {figure for row in chart.read_rows() for figure in row.millions}
    assert stated
    assert drawn == stated, "run: python benchmarks/chart.py"


def test_every_command_is_in_the_manual():
    text = " ".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in COMMANDS if f"nnbake {name}" not in text] == []


@each_page
def test_command_lines_parse(page):
    """The values are checked too, but for files, which need not exist."""
    lines = [words[1:] for words in shell_commands(page) if words[0] == "nnbake"]
    in_platformio = (line for block in blocks(page, "ini") for line in re.findall(r"generate .*", block))
    lines += [[*shlex.split(line), "-o", "added by the script"] for line in in_platformio]
    for name, *words in lines:
        command = COMMANDS[name]
        context = click.Context(command)
        given, left_over, _ = command.make_parser(context).parse_args(list(words))
        assert not left_over, words
        for parameter in command.params:
            value = given.get(parameter.name)
            if not isinstance(value, str | list | tuple):
                assert not parameter.required, f"{name} {words} lacks {parameter.name}"
            elif not isinstance(parameter.type, click.Path):
                parameter.type_cast_value(context, value)


@each_page
def test_the_options_in_the_text_exist(page):
    benchmarks = " ".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    for first, *words in filter(None, map(str.split, code_spans(page))):
        if first == "nnbake" and words and words[0].islower() and words[0].isalpha():
            known = options_of(COMMANDS[words[0]])
        elif first in COMMANDS:
            known = options_of(COMMANDS[first])
        elif first.startswith("--"):
            known = set(re.findall(r'"(--[\w-]+)"', benchmarks)).union(*map(options_of, COMMANDS.values()))
        else:
            continue
        assert {word for word in (first, *words) if word.startswith("--")} <= known, [first, *words]


def options_of(command):
    return {"--help"}.union(*(parameter.opts for parameter in command.params))


@each_page
def test_python_examples_import_what_exists(page):
    for node in (node for block in blocks(page, "python") for node in ast.walk(ast.parse(block))):
        if isinstance(node, ast.ImportFrom):
            if node.module.startswith("nnbake.train"):
                pytest.importorskip("tomli_w", reason="needs the train extra")
            module = importlib.import_module(node.module)
            assert [alias.name for alias in node.names if not hasattr(module, alias.name)] == []
