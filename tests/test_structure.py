"""The shape of the source tree."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
GRAPH = grimp.build_graph("depute", cache_dir=None)


def test_no_modules_import_each_other_in_a_cycle_even_late_or_only_for_types():
    imports = {module: GRAPH.find_modules_directly_imported_by(module) for module in GRAPH.modules}
    assert set(TopologicalSorter(imports).static_order()) == GRAPH.modules


def test_no_folder_has_more_than_twenty_modules():
    leaves = (module for module in GRAPH.modules if not GRAPH.find_children(module))
    assert max(Counter(module.rpartition(".")[0] for module in leaves).values()) <= 20


def test_the_architecture_page_names_real_paths_and_a_core_that_one_can_read_in_a_day():
    page = (ROOT / "docs/architecture.md").read_text()
    for path in re.findall(r"`(\w+/[\w/.]*)`", page):
        assert path.startswith(("depute/", "proof/", "tasks/", "threads/")) or any(
            (top / path).exists() for top in (ROOT, ROOT / "src/depute")
        ), path
    core = re.findall(r"`([\w/]+\.py)`", page.partition("## Read this first")[2].partition("## Layers")[0])
    assert 4000 < sum(len((ROOT / "src/depute" / path).read_text().splitlines()) for path in core) < 6000
