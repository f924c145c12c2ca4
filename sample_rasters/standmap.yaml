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

targets:                   # one map for each
  carbon: {column: carbon, unit: Mg C/ha}
  volume: {column: volume, unit: m3/ha}
  height: {column: height, unit: m}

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
