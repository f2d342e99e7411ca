"""The headline results as a chart: a bar for each workload and peer."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .headlines import Headline

FASTER, SLOWER = "#2b7bba", "#e08a2e"


def draw_speedups(headlines: Sequence[Headline], path: Path) -> None:
    rows = [
        ("" if index else headline.description, peer, speedup)
        for headline in headlines
        for index, (peer, speedup) in enumerate(headline.speedups)
    ]
    if not rows:
        return
    figure = Figure(figsize=(9, 1 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for index, (_, peer, speedup) in enumerate(rows):
        axes.barh(index, speedup - 1, left=1, height=0.7, color=FASTER if speedup >= 1 else SLOWER)
        axes.text(max(speedup, 1) * 1.04, index, f"{speedup:.1f}x {peer}", va="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(right=2.5 * max(speedup for _, _, speedup in rows))
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Times as fast as the named tool")
    axes.set_yticks(range(len(rows)), [description for description, _, _ in rows], fontsize=9)
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    # No date and fixed ids, so that equal results give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mrtools"}):
        figure.savefig(path, metadata={"Date": None})
