# The Paiyashan paper's experiment, on SIMULATED data.
#   standmap compare standmap.yaml    its three selectors x four models
#   standmap run standmap.yaml        a map by the pair it preferred

grid: {cell: 30}
plots: {path: plots.csv, id: plot_id, x: easting, y: northing, crs: EPSG:32723}
targets:
  volume: {column: volume, unit: m3/ha}

covariates:
  l8:
    kind: imagery
    path: landsat_*.tif
    scale: 0.0000275
    offset: -0.2
    indices: [all, nd_pairs, ratio_pairs]
    texture: {of: [nir], window: 3}

selection: pca-p
model: &forest {method: forest, trees: 100}
validation: loo

compare:
  note: Simulated data. These are not the Paiyashan paper's results.
  selectors: {Pearson: pearson-vif, PCA: pca, PCA-P: pca-p}
  models:
    MLR: linear
    KNN: knn
    RF: *forest
    SVR: {method: svr, cost: 1, gamma: 0.3}    # leave both out to tune them in each fold
  validations:
    as published: {method: loo, nested: false}
    honest: loo
