"""`standmap clean`."""

from typer import echo

from standmap.cli.options import ConfigFile, Output


def clean(config: ConfigFile, output: Output = None) -> None:
    """Empty a config's cache. Outputs stay."""
    from standmap.cache import Cache
    from standmap.config.load import load_config

    folder = load_config(config, output=output).cache_folder
    echo(f"Freed {Cache(folder).trim(0) / 1e6:,.1f} MB in {folder}")
