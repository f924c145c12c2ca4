# Maps a simulated landscape: standmap run standmap.yaml
# Paths are relative to this file.

grid:
  cell: 100                # metres

plots:
  path: plots.csv
  id: plot_id
  x: easting
  y: northing
  crs: EPSG:32723
  group: cluster           # the plots of a cluster stay together in validation

trees:
  path: trees.csv
  plot: plot_id
  dbh: dbh_cm
  height: height_m         # the missing ones are estimated from those measured
  density: wood_density
  plot_area: 400           # m2

targets:                   # one map for each
  carbon: {from: carbon, equation: chave2014}
  volume: {from: volume, equation: {form: form-factor, factor: 0.46}}
  height: {from: lorey_height, treeless: 0}

covariates:                # in any CRS and at any resolution
  landsat:
    kind: imagery
    path: landsat_*.tif    # several dates give a median composite, which fills the clouds
    bands: [blue, green, red, nir, swir1, swir2]
    scale: 0.0000275       # from stored numbers to reflectance
    offset: -0.2
    indices: [ndvi, ndmi, nbr2]
    texture: {of: [nbr2], window: 7}
  elevation: {kind: raster, path: dem.tif}
  bio: {kind: raster, path: climate/bio_*.tif}
  # Values outside `valid` are codes for water or fill, not measurements.
  treecover: {kind: raster, path: treecover.tif, valid: [0, 100]}
  latent_heat: {kind: raster, path: latent_heat.tif, valid: [-32767, 32700]}
  cover: {kind: raster, path: landcover.tif, categorical: true}
  position: {kind: coordinates}

seed: 0
output: out
