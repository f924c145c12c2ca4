# The Gaofeng paper's experiment, on SIMULATED data.
#   standmap compare standmap.yaml    its three selectors, and none, x three models
#   standmap run standmap.yaml        a map and its six height classes, by the pair it preferred

grid: {cell: 30}
plots: {path: plots.csv, id: plot_id, x: easting, y: northing, crs: EPSG:32723, side: 30}
trees: {path: trees.csv, plot: plot_id, dbh: dbh_cm, height: height_m, plot_area: 900}
targets:
  height: {from: lorey_height, classes: [6, 10, 14, 18, 22]}

covariates:
  als: {kind: lidar, path: scan, ground: csf}    # leave `ground` out for the default filter

selection: &lightgbm {method: lightgbm, splits: 1}
model: &knn {method: knn, k: 11}
validation: random

compare:
  note: Simulated data. These are not the Gaofeng paper's results.
  selectors:
    all: none
    SVM-RFE: {method: svm-rfe, features: 12}
    LightGBM: *lightgbm
    PCA: pca-variables
  models:
    RFR: {method: forest, trees: 200, max_features: 3, min_samples_leaf: 2}
    KNN: *knn
    LR: stepwise
  validations:
    as published: {method: holdout, nested: false}
    honest: random
