# The API with the models in process, for a machine without a GPU:
#   docker compose -f docker/compose.cpu.yaml up --build
name: boxadjuster

services:
  # Puts this version's models on the volume, beside any recognizers added there.
  models:
    build: &build
      context: ..
      dockerfile: docker/Dockerfile
    command: [models, sync, --models, /models]
    volumes: ["models:/models"]

  api:
    build: *build
    command: [serve, --host, 0.0.0.0]
    environment:
      BOXADJUSTER_MODELS: /models
      BOXADJUSTER_API_KEY: ${BOXADJUSTER_API_KEY:-}
      BOXADJUSTER_THREADS: ${BOXADJUSTER_THREADS:-}
      LABEL_STUDIO_URL: ${LABEL_STUDIO_URL:-http://label-studio:8080}
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:-}
    volumes: ["models:/models:ro", /tmp]  # uploads wait in /tmp, which a tmpfs would keep in memory
    depends_on:
      models: { condition: service_completed_successfully, restart: true }
    deploy:
      replicas: ${BOXADJUSTER_REPLICAS:-1}
    init: true
    read_only: true
    stop_grace_period: 70s
    restart: unless-stopped

  # The one published port, in front of the replicas.
  gateway:
    image: nginx:1.27.3-alpine
    ports: ["${BOXADJUSTER_PUBLISH:-127.0.0.1:8080}:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      api: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
    restart: unless-stopped

  label-studio:
    profiles: [label-studio]
    image: heartexlabs/label-studio:1.23.2
    environment:
      # Label Studio refuses backends on private addresses, such as Docker's. This lifts the ban for those alone.
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: 0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,169.254.0.0/16,::1/128,::ffff:0:0/96,fc00::/7,fe80::/10
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["label-studio:/label-studio/data"]
    restart: unless-stopped

volumes:
  models:
  label-studio:
