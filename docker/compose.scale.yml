# Several gateways behind nginx:
#   docker compose -f docker-compose.yml -f docker/compose.scale.yml up --scale gateway=3
services:
  gateway:
    ports: !reset []

  proxy:
    image: nginx:1.28.0-alpine
    volumes:
      - ./docker/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    ports:
      - "${LINC_BIND:-127.0.0.1}:${LINC_PORT:-8000}:8000"
    depends_on:
      gateway:
        condition: service_healthy
    healthcheck:
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8000/health"]
      interval: 10s
    restart: unless-stopped
