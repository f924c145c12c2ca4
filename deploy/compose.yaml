# One run on a scheduler and two workers:
#   DATA=/path/to/project RUN_AS="$(id -u):$(id -g)" docker compose -f deploy/compose.yaml run --rm run
# All see the project at /data. No port is published: whoever reaches a dask scheduler can run code on it.
x-standmap: &standmap
  image: standmap:0.1.0
  build: ..
  user: ${RUN_AS:-10001:10001}
  read_only: true
  tmpfs: [/tmp]
  volumes: ["${DATA:?set DATA to the folder of standmap.yaml}:/data"]

services:
  scheduler:
    <<: *standmap
    command: [dask, scheduler, --no-dashboard]

  worker:
    <<: *standmap
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "2", --memory-limit, 2GB, --no-dashboard]
    depends_on: [scheduler]
    deploy:
      replicas: 2

  run:
    <<: *standmap
    command: [run, standmap.yaml, --scheduler, "tcp://scheduler:8786"]
    depends_on: [worker]
