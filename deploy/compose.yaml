# The dashboard with its runs on Dask:  docker compose -f deploy/compose.yaml up --scale worker=4
# Whoever can reach a Dask port can run any code on the cluster, so only the dashboard's is published.
x-image: &image
  build:
    context: ..
    args:
      EXTRA: distributed
  restart: unless-stopped
  init: true

services:
  dashboard:
    <<: *image
    ports: ["8501:8501"]
    volumes: ["saved:/data"]
    environment:
      DIGIT_LAB_PERSISTENT_DISK: "true"
      DIGIT_LAB_CLUSTER: tcp://scheduler:8786
      # From the shell or an .env file. Without a presenter key there is no room.
      DIGIT_LAB_PRESENTER_KEY: ${DIGIT_LAB_PRESENTER_KEY:-}
      DIGIT_LAB_JOIN_ADDRESS: ${DIGIT_LAB_JOIN_ADDRESS:-}

  scheduler:
    <<: *image
    command: dask scheduler --host scheduler --no-dashboard
    healthcheck: { disable: true }

  # One core each. They share no folder with the dashboard.
  worker:
    <<: *image
    command: dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard
    healthcheck: { disable: true }
    environment:
      PYTHONPATH: /app

volumes:
  saved:
