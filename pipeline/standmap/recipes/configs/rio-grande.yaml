# The Rio Grande paper's experiment, on SIMULATED data.
#   standmap compare standmap.yaml    its four strategies
#   standmap run standmap.yaml        a map by the one it preferred

grid: {cell: 100, crs: EPSG:32723}
plots: {path: plots.csv, id: subplot, x: easting, y: northing, crs: EPSG:32723, group: fragment}
targets:
  agc: {column: carbon, unit: Mg C/ha}

covariates:
  bio: {kind: raster, path: climate/bio_*.tif}
  dem: {kind: terrain, path: dem.tif, resolution: 100, variables: all}
  l8:
    kind: imagery
    path: landsat_*.tif
    scale: 0.0000275
    offset: -0.2
    indices: &indices [ndvi, ndmi, evi, savi, msavi, nbr, nbr2]
    texture:
      of: *indices
      window: 61
      measures: [variance, homogeneity, contrast, dissimilarity, entropy, second_moment, correlation]
  emis32: {kind: raster, path: modis/emis32.tif, product: modis-emis32}
  lstd: {kind: raster, path: modis/lstd.tif, product: modis-lstd}
  lstn: {kind: raster, path: modis/lstn.tif, product: modis-lstn}
  fpar: {kind: raster, path: modis/fpar.tif, product: modis-fpar}
  lai: {kind: raster, path: modis/lai.tif, product: modis-lai}
  et: {kind: raster, path: modis/et.tif, product: modis-et}
  le: {kind: raster, path: modis/le.tif, product: modis-le}
  pet: {kind: raster, path: modis/pet.tif, product: modis-pet}
  ple: {kind: raster, path: modis/ple.tif, product: modis-ple}
  gpp: {kind: raster, path: modis/gpp.tif, product: modis-gpp}
  psnnet: {kind: raster, path: modis/psnnet.tif, product: modis-psnnet}
  treecover: {kind: raster, path: modis/treecover.tif, product: modis-treecover}
  soil:
    kind: points
    path: plots.csv
    x: easting
    y: northing
    crs: EPSG:32723
    columns: [organic_matter, ph, aluminium, clay, bases, sio2, iron]
  position: {kind: coordinates}

selection: {method: ga-multi, repeats: 3}    # the paper ran 50
model: &forest {method: forest, trees: 1000, max_features: sqrt, min_samples_split: 6}
validation: random                           # of whole fragments

compare:
  note: Simulated data. These are not the Rio Grande paper's results.
  selectors: {RFall: none, RFrr: rf-removal, GA-RFuni: ga-uni, GA-RFmulti: ga-multi}
  models: {forest: *forest}
  validations:
    as published: {method: holdout, grouped: false}    # cells of one fragment fall on both sides
    honest: auto
