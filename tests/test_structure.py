"""The shape of the source tree."""

from collections import Counter
from graphlib import TopologicalSorter

import grimp

GRAPH = grimp.build_graph("depute", cache_dir=None)


def test_no_modules_import_each_other_in_a_cycle_even_late_or_only_for_types():
    imports = {module: GRAPH.find_modules_directly_imported_by(module) for module in GRAPH.modules}
    assert set(TopologicalSorter(imports).static_order()) == GRAPH.modules


def test_no_folder_has_more_than_twenty_modules():
    leaves = (module for module in GRAPH.modules if not GRAPH.find_children(module))
    assert max(Counter(module.rpartition(".")[0] for module in leaves).values()) <= 20
