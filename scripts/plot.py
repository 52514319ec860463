#!/usr/bin/python3
"""Draws speed.svg and ratios.svg from the output of `meshla bench --json`."""

import argparse
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

# Debian's matplotlib has no type hints.
import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore

OWN, PEER, LIMIT, SLOWER = "#0b6bcb", "#8a8f98", "#24292f", "#c8402f"
SAME_WORK = "the same work as the peer"
FACTORIZATIONS = {"lu": "LU", "cholesky": "Cholesky", "qr": "QR"}
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "legend.frameon": False,
    # Text stays text, and the same input gives the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "meshla",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Point:
    """A square factorization in double precision, in GFlop/s."""

    op: str
    setup: str
    n: int
    own: float
    peer: float
    peak: float


@dataclass(frozen=True)
class Ratio:
    ranking: str
    case: str
    value: float


def read_results(paths: list[Path]) -> tuple[list[Point], list[Ratio]]:
    """The points come from sweeps, and the ratios from the rankings of `bench all`."""
    points: list[Point] = []
    ratios: list[Ratio] = []
    for path in paths:
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            try:
                record = json.loads(line)
                if not record["passed"]:
                    raise ValueError("the result failed its check")
                for each in record.get("ratios", []):
                    ratios.append(Ratio(record["summary"], each["case"], each["ratio"]))
                if (
                    record.get("op") in FACTORIZATIONS
                    and (record["interface"], record["type"]) == ("api", "double")
                    and record["m"] == record["n"]
                    and {"peer_gflops", "peak_gflops"} <= record.keys()
                ):
                    setup = f"{record['ranks']} x {record['threads']} cores, {record['simd']}"
                    rates = (record[key] for key in ("gflops", "peer_gflops", "peak_gflops"))
                    points.append(Point(record["op"], setup, record["n"], *rates))
            except (KeyError, TypeError, ValueError) as error:
                sys.exit(f"{path}:{number}: not a good result of `meshla bench --json`: {error}")
    return points, ratios


def draw_speed(points: list[Point]) -> Figure:
    """A row of plots for each number of ranks and threads, and a column for each factorization."""
    setups = list(dict.fromkeys(point.setup for point in points))
    ops = [op for op in FACTORIZATIONS if any(point.op == op for point in points)]
    figure = Figure(figsize=(1.9 + 2.6 * len(ops), 2.7 * len(setups)), layout="constrained")
    rows = figure.subplots(len(setups), len(ops), sharey="row", squeeze=False)
    for setup, row in zip(setups, rows, strict=True):
        peak = max(point.peak for point in points if point.setup == setup)
        row[0].set(ylabel="GFlop/s" + (f", {setup}" if setups[1:] else ""), ylim=(0, 1.1 * peak))
        for op, axes in zip(ops, row, strict=True):
            sweep = sorted((p for p in points if (p.op, p.setup) == (op, setup)), key=lambda p: p.n)
            if not sweep:
                continue
            orders = [point.n for point in sweep]
            axes.axhline(peak, color=LIMIT, linestyle=":", linewidth=1, label="measured peak")
            axes.plot(orders, [p.own for p in sweep], ".-", color=OWN, label="meshla")
            axes.plot(orders, [p.peer for p in sweep], ".-", color=PEER, label="best-tuned peer")
            mean = geometric_mean(point.own / point.peer for point in sweep)
            axes.set(title=f"{FACTORIZATIONS[op]}: {mean:.2f}x on average", xlabel="n")
            axes.set_xscale("log", base=2)
            ticks = [n for n in orders if math.log2(n).is_integer()] or orders
            axes.set_xticks(ticks, [str(n) for n in ticks])
    rows[0][-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_ratios(ratios: list[Ratio], named: int) -> Figure:
    """A curve for each ranking, and beside them the worst by name."""
    ordered = sorted(ratios, key=lambda ratio: ratio.value)
    worst = ([ratio for ratio in ordered if ratio.ranking == SAME_WORK] or ordered)[:named]
    figure = Figure(figsize=(8.6, max(2.7, 0.7 + 0.17 * len(worst))), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=[5, 2])

    for ranking in sorted({ratio.ranking for ratio in ratios}, reverse=True):
        values = [ratio.value for ratio in ordered if ratio.ranking == ranking]
        label = f"{ranking}: {geometric_mean(values):.2f}x on average"
        color = OWN if ranking == SAME_WORK else PEER
        curves.plot(range(1, len(values) + 1), values, color=color, label=label)
    curves.axhline(1, color=LIMIT, linestyle=":", linewidth=1)
    curves.set(yscale="log", xlabel="cases, worst first", ylabel="speed-up over the peer")
    curves.yaxis.set_major_formatter("{x:g}x")
    curves.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=8)

    colors = [OWN if ratio.value >= 1 else SLOWER for ratio in worst]
    drawn = bars.barh(range(len(worst)), [ratio.value for ratio in worst], color=colors)
    bars.bar_label(drawn, fmt="%.2fx", padding=2, fontsize=7)
    bars.set_yticks(range(len(worst)), [ratio.case for ratio in worst], fontsize=7)
    bars.set(xlim=(0, 1.3 * worst[-1].value), ylim=(len(worst) - 0.5, -0.5), xticks=[])
    bars.set_title(f"The {len(worst)} worst")
    bars.spines["bottom"].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files of JSON lines")
    parser.add_argument("-o", "--output", type=Path, default=Path(), help="the folder to write to")
    parser.add_argument("--worst", type=int, default=15, help="how many ratios to name")
    arguments = parser.parse_args()
    if arguments.worst < 1:
        parser.error("--worst must be at least 1")

    points, ratios = read_results(arguments.results)
    if not points and not ratios:
        sys.exit("nothing to draw: it takes `bench lu,cholesky,qr` or `bench all`, with a peer")
    matplotlib.rcParams.update(STYLE)
    figures = {}
    if points:
        figures["speed.svg"] = draw_speed(points)
    if ratios:
        figures["ratios.svg"] = draw_ratios(ratios, arguments.worst)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(arguments.output / name, metadata={"Date": None})
        print(arguments.output / name)


if __name__ == "__main__":
    try:
        main()
    except OSError as failure:
        sys.exit(str(failure))
