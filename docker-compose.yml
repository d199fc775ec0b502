name: linc-gateway

services:
  gateway:
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment:
      LINC_BACKEND: vllm
      LINC_BACKEND_URL: http://vllm:8000
      LINC_DATABASE_URL: postgresql://linc@postgres/linc
      # Apart from the URL, so that any character may be in it.
      PGPASSWORD: ${POSTGRES_PASSWORD:-linc}
      LINC_API_KEYS: ${LINC_API_KEYS:?Copy .env.example to .env and set LINC_API_KEYS in it}
      LINC_EMBEDDING_MODEL: ${LINC_EMBEDDING_MODEL:-}
      LINC_EMBEDDING_URL: ${LINC_EMBEDDING_URL:-}
    ports:
      - "${LINC_PORT:-8000}:8000"
    depends_on:
      postgres:
        condition: service_healthy
      vllm:
        condition: service_healthy
    stop_grace_period: 35s
    restart: unless-stopped

  postgres:
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_USER: linc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-linc}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "linc"]
      interval: 5s
      retries: 20
    restart: unless-stopped

  # Never publish this port: vLLM leaves some routes open even when it has a key.
  vllm:
    image: vllm/vllm-openai:v0.35.0
    command: ["${VLLM_MODEL:-Qwen/Qwen3-4B-Instruct-2507}", "--max-model-len", "8192"]
    environment:
      VLLM_NO_USAGE_STATS: "1"
    volumes:
      - models:/root/.cache/huggingface
    shm_size: 4gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    healthcheck:
      test: ["CMD", "python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
      interval: 10s
      start_period: 30m
    restart: unless-stopped

volumes:
  database:
  models:
