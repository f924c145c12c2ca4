"""`standmap plots`."""

from pathlib import Path

from typer import echo

from standmap.cli.options import ConfigFile, Output
from standmap.cli.terminal import print_table, with_reach


def plots(config: ConfigFile, output: Output = None) -> None:
    """Write each plot's values, and their means. It needs no covariates."""
    from standmap.config.load import load_config

    checked = load_config(config, output=output)
    from standmap.workflows.plots import VALUES, summarise_plots

    rows = [["Target", "Stratum", "Plots", "Mean ± 95%", "Total ± 95%"]]
    for row in summarise_plots(checked).to_dict("records"):
        amounts = with_reach(row, "mean", row["unit"]), with_reach(row, "total", row["total_unit"])
        rows.append([row["target"], row["stratum"], str(row["plots"]), *amounts])
    print_table(rows)
    if checked.plots and not checked.plots.design:
        echo("For errors, set `design: probability` if the plots are such a sample.")
    echo(f"Plots: {Path(checked.output, VALUES)}")
