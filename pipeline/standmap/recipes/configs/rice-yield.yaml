# The rice yield paper's experiment, on SIMULATED data.
#   standmap compare standmap.yaml    RFR1 to RFR6, each against stepwise regression
#   standmap run standmap.yaml        a map by RFR3

grid: {cell: 30}
plots: {path: fields.csv, id: field, x: easting, y: northing, crs: EPSG:32651, keep: district == 'first'}
targets:
  yield: {column: yield, unit: kg/ha}

covariates:
  image:
    kind: imagery
    path: scene_*.tif
    indices: [ndvi, evi, sr, savi, fpar]
    windows: &stages
      seedling: [2017-05-20, 2017-06-15]
      tillering: [2017-06-16, 2017-07-20]
      heading: [2017-07-21, 2017-08-15]
      filling: [2017-08-16, 2017-09-10]
      ripening: [2017-09-11, 2017-09-30]
  weather: &stations
    {kind: points, path: weather.csv, x: easting, y: northing, crs: EPSG:32651, date: date, method: idw,
     windows: *stages, columns: [tmean, tmax, tmin, rain, radiation], aggregate: {radiation: sum}}
  season: {<<: *stations, windows: {}, columns: [rain, radiation], aggregate: sum}
  summer: {<<: *stations, windows: {august: 2017-08}, columns: [tmean], aggregate: mean}

selection: [&screen {method: pearson, threshold: 0.6, significance: 1}, pca]
model: &forest {method: forest, min_samples_split: 6}
validation: loo

compare:
  note: Simulated data. These are not the rice yield paper's results.
  selectors:
    RFR1: none
    RFR2: *screen
    RFR3: [*screen, pca]
    RFR4: [*screen, rf-importance]
    RFR5: &ten {method: pca, components: 10}
    RFR6: [*ten, *screen]
  models: {forest: *forest, stepwise: stepwise}
  validations:
    as published: {method: loo, nested: false}
    honest: loo
    second district: {method: independent, plots: {path: fields.csv, keep: district == 'second'}}
