"""Finding a covariate's files in STAC catalogues."""
