"""Price graded runs, task by task and in total for each label."""

from dataclasses import dataclass

from trials.run import Run


@dataclass
class Row:
    label: str
    task: str
    status: str
    runs: int
    solved: int
    turns: int
    cost_usd: float | None
    units: int | None


def rows(labels: dict[str, dict[str, Run]], input_price: float) -> list[Row]:
    """`input_price` is in dollars for a million uncached input tokens."""
    found = []
    for label, runs in labels.items():
        found += [_row(label, task, run.status, [run], input_price) for task, run in runs.items()]
        found.append(_row(label, "total", "", list(runs.values()), input_price))
    return found


def _row(label: str, task: str, status: str, runs: list[Run], input_price: float) -> Row:
    known = [run.cost_usd for run in runs if run.cost_usd is not None]
    # A sum that left out a run of unknown price would read as a saving.
    cost = sum(known) if len(known) == len(runs) else None
    units = None if cost is None else round(cost / input_price * 1e6)
    solved, turns = sum(run.solved for run in runs), sum(run.turns for run in runs)
    return Row(label, task, status, len(runs), solved, turns, cost, units)


def table(found: list[Row]) -> str:
    lines = ["| Label | Task | Status | Solved | Turns | Dollars | Units |", "|---|---|---|---:|---:|---:|---:|"]
    for row in found:
        bill = "unknown | unknown" if row.cost_usd is None else f"{row.cost_usd:.4f} | {row.units:,}"
        lines.append(f"| {row.label} | {row.task} | {row.status} | {row.solved}/{row.runs} | {row.turns} | {bill} |")
    return "\n".join(lines)
