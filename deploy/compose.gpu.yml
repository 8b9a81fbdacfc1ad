# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build
services:
  feature-extraction:
    build: {target: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
