"""The task graph, laid out in layers from top to bottom.

Tasks sit on a grid, so an edge that would pass behind one can take a gutter.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError
from statistics import fmean

from depute.pipeline.state import graph
from depute.pipeline.state.role_results import Task

WIDTH, HEIGHT = 172, 66
GUTTER, LEAD = 16, 36
MARGIN = 4
WIDE, NARROW = 4, 2


@dataclass(frozen=True)
class Node:
    """A task at its place in the grid."""

    task: Task
    row: int
    column: int

    @property
    def x(self) -> int:
        return MARGIN + self.column * (WIDTH + GUTTER)

    @property
    def y(self) -> int:
        return MARGIN + self.row * (HEIGHT + LEAD)

    @property
    def lines(self) -> list[str]:
        lines = textwrap.wrap(self.task.title[:100], 21)
        return lines if len(lines) <= 2 else [lines[0], lines[1][:20] + "…"]


@dataclass(frozen=True)
class Drawing:
    """The graph as laid out for one width of screen."""

    screen: str
    """`wide`, `narrow` or `any`."""
    nodes: list[Node]
    edges: list[str]
    node_size = (WIDTH, HEIGHT)

    @property
    def size(self) -> tuple[int, int]:
        return max(n.x for n in self.nodes) + WIDTH + GUTTER // 2 + 1, max(n.y for n in self.nodes) + HEIGHT + MARGIN


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """The tasks layer by layer, and within a layer in the plan's order."""
    depths = dict.fromkeys((task.id for task in tasks), 0)
    with suppress(CycleError):  # A draft and the tasks that it drops can disagree about what comes first.
        for task in graph.in_order(tasks):
            depths[task.id] = 1 + max((depths.get(name, 0) for name in task.depends_on), default=0)
    return sorted(tasks, key=lambda task: depths[task.id])


def draw_for_screens(tasks: Sequence[Task]) -> list[Drawing]:
    """One drawing if it fits a phone, and otherwise two, of which the style sheet shows one."""
    if not tasks:
        return []
    needs = _direct_needs(tasks)
    depths: dict[str, int] = {}
    for name, earlier in needs.items():
        depths[name] = 1 + max((depths[each] for each in earlier), default=-1)
    layers: list[list[Task]] = [[] for _ in range(max(depths.values()) + 1)]
    for task in tasks:
        layers[depths[task.id]].append(task)
    screens = {"any": NARROW} if max(map(len, layers)) <= NARROW else {"wide": WIDE, "narrow": NARROW}
    return [_draw(screen, layers, needs, across) for screen, across in screens.items()]


def _direct_needs(tasks: Sequence[Task]) -> dict[str, list[str]]:
    """Each task's dependencies, without those that another implies. The tasks are in building order."""
    ordered = in_order(tasks)
    bits = {task.id: 1 << number for number, task in enumerate(ordered)}
    ancestors: dict[str, int] = defaultdict(int)
    needs: dict[str, list[str]] = {}
    for task in ordered:
        known = [name for name in dict.fromkeys(task.depends_on) if name in needs]
        for name in known:
            ancestors[task.id] |= ancestors[name]
        needs[task.id] = [name for name in known if not ancestors[task.id] & bits[name]]
        ancestors[task.id] |= sum(bits[name] for name in known)
    return needs


def _draw(screen: str, layers: Sequence[Sequence[Task]], needs: Mapping[str, list[str]], across: int) -> Drawing:
    across = min(across, max(map(len, layers)))
    nodes: dict[str, Node] = {}
    row = 0
    for layer in layers:
        pulls = {task.id: fmean([nodes[name].column for name in needs[task.id]] or [0]) for task in layer}
        for start in range(0, len(layer), across):
            tasks = sorted(layer[start : start + across], key=lambda task: pulls[task.id])
            columns = _columns([pulls[task.id] for task in tasks], across)
            nodes |= {task.id: Node(task, row, column) for task, column in zip(tasks, columns, strict=True)}
            row += 1
    pairs = [(earlier, name) for name in nodes for earlier in needs[name]]
    taken = {(node.row, node.column) for node in nodes.values()}
    edges = [_edge(nodes[earlier], nodes[later], taken) for earlier, later in pairs]
    return Drawing(screen, list(nodes.values()), edges)


def _columns(pulls: Sequence[float], across: int) -> Iterator[int]:
    """Each as near to what it builds on as leaves room for the rest."""
    column = -1
    for number, pull in enumerate(pulls):
        column = min(max(column + 1, round(pull)), across - len(pulls) + number)
        yield column


def _edge(source: Node, target: Node, taken: set[tuple[int, int]]) -> str:
    start, end = (source.x + WIDTH // 2, source.y + HEIGHT), (target.x + WIDTH // 2, target.y)
    if not any((row, source.column) in taken for row in range(source.row + 1, target.row)):
        return f"M{start[0]} {start[1]}V{end[1] - LEAD}{_bend(start[0], end[1] - LEAD, end[0])}"
    gutter = target.x - GUTTER // 2 if target.column > source.column else target.x + WIDTH + GUTTER // 2
    return f"M{start[0]} {start[1]}{_bend(*start, gutter)}V{end[1] - LEAD}{_bend(gutter, end[1] - LEAD, end[0])}"


def _bend(x: int, y: int, to: int) -> str:
    """A curve through the space between two rows. Straight lines would merge, and hide which leads where."""
    return f"C{x} {y + LEAD // 2} {to} {y + LEAD // 4} {to} {y + LEAD - 5}v5"
