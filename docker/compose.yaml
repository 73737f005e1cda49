# The API in front of a Triton server on the GPU:
#   docker compose -f docker/compose.yaml up --build
name: boxadjuster

services:
  models:
    extends: { file: compose.cpu.yaml, service: models }

  # Its ports have no authentication, so they are not published.
  triton:
    image: ${TRITON_IMAGE:-nvcr.io/nvidia/tritonserver:26.07-py3}
    command: [tritonserver, --model-repository=/models, --disable-auto-complete-config]
    volumes: ["models:/models:ro"]
    shm_size: 1g
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    depends_on:
      models: { condition: service_completed_successfully, restart: true }  # it loads models only as it starts
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:8000/v2/health/ready"]
      interval: 5s
      start_period: 120s
    restart: unless-stopped

  api:
    extends: { file: compose.cpu.yaml, service: api }
    environment:
      BOXADJUSTER_TRITON: triton:8001
    depends_on:
      triton: { condition: service_healthy, restart: true }
    deploy:
      replicas: ${BOXADJUSTER_REPLICAS:-2}

  gateway:
    extends: { file: compose.cpu.yaml, service: gateway }

  label-studio:
    extends: { file: compose.cpu.yaml, service: label-studio }

volumes:
  models:
  label-studio:
