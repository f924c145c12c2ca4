"""`standmap compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from standmap.cli.options import ConfigFile, Date, Memory, Output, Scheduler, Tile, Workers, day
from standmap.cli.table_options import columns
from standmap.cli.terminal import print_table


def compare(
    config: ConfigFile,
    selectors: Annotated[str, Option(metavar="A,B", help="Such as none,ga-multi,pearson+pca.")] = "",
    models: Annotated[str, Option(metavar="A,B", help="Such as forest,stepwise,knn.")] = "",
    output: Output = None,
    workers: Workers = None,
    memory: Memory = None,
    tile: Tile = None,
    scheduler: Scheduler = None,
    date: Date = None,
) -> None:
    """Score selectors x models on the same folds.

    Nothing is mapped, so --tile and --scheduler have no effect.
    """
    from standmap.config.load import load_config

    checked = load_config(config, output=output, date=day(date))
    from standmap.workflows import compare as workflow

    table = workflow.compare(
        checked, selectors=columns(selectors), models=columns(models), workers=workers, memory=memory
    )
    print_comparison(table)
    echo(f"Output: {Path(checked.output, workflow.TABLE)} and {workflow.PAGE}")


def print_comparison(table: Any) -> None:
    """`table` is what `compare.csv` holds."""
    if "note" in table:
        echo(f"{table['note'].iloc[0]}\n")
    for (target, unit, name), part in table.groupby(["target", "unit", "validation"], sort=False):
        echo(f"{target}{f' ({unit})' if unit else ''}, {name}: {max(part['scheme'], key=len)}")
        baseline = part["baseline_rmse"].iloc[0]
        style = f"z.{max(0, 4 - len(str(int(baseline))))}f"
        rows = [["Selector", "Model", "Features", "RMSE", "R2", "Over the best (95%)", "Seconds"]]
        for row in part.itertuples():
            ends = f"{row.rmse_over_best_lower:{style}} to {row.rmse_over_best_upper:{style}}"
            known = row.rmse_over_best_lower <= row.rmse_over_best_upper
            excess = f"{row.rmse_over_best:{style}}" + f" ({ends})" * known if row.rmse_over_best else "best"
            scores = [f"{round(row.features, 1):g}", f"{row.rmse:{style}}", f"{row.r2:z.2f}", excess]
            rows.append(
                [row.selector, row.model, *scores, f"{row.selection_seconds + row.model_seconds:.2f}"]
            )
        print_table([*rows, ["", "the mean", "0", f"{baseline:{style}}", "", "", ""]])
        echo()
