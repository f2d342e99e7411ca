"""The layout of the report's graph of steps: one row each, in the order in which they ran."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_ROW_HEIGHT, _CHARACTER_WIDTH = 26, 7.3
# An edge that skips rows bends to the left of the nodes.
_NODE_X, _BEND_WIDTH = 56, 100
_MAX_ROWS = 200


class Node(NamedTuple):
    row: int
    x: int
    y: int
    label: str
    kind: str


class StepGraph(NamedTuple):
    nodes: list[Node]
    edges: list[tuple[Node, Node]]
    width: int
    height: int
    bend_width: int = _BEND_WIDTH


def compute_step_layout(steps: Sequence[Mapping[str, Any]]) -> StepGraph | None:
    """The latest steps that name their inputs; None if there are none."""
    shown = [step for step in steps if "input_steps" in step][-_MAX_ROWS:]
    if not shown:
        return None
    nodes = {}
    for row, step in enumerate(shown):
        label = f"{step['step']}: {step['plan']['map'].removesuffix(' (in the workers)')}"
        kind = "shuffles" if "reduce" in step["phases"] else "maps"
        nodes[step["step"]] = Node(row, _NODE_X, _ROW_HEIGHT * row + _ROW_HEIGHT // 2, label, kind)
    edges = [
        (nodes[source], nodes[step["step"]]) for step in shown for source in step["input_steps"] if source in nodes
    ]
    label_width = round(_CHARACTER_WIDTH * max(len(node.label) for node in nodes.values()))
    return StepGraph(list(nodes.values()), edges, 2 * _NODE_X + label_width, _ROW_HEIGHT * len(shown))
