name: linc-gateway

services:
  gateway:
    build:
      context: .
      dockerfile: docker/Dockerfile
    # Every setting in .env arrives. Those below have another default here.
    env_file:
      - path: .env
        required: false
    environment:
      LINC_BACKEND: ${LINC_BACKEND:-vllm}
      LINC_BACKEND_URL: ${LINC_BACKEND_URL:-http://vllm:8000}
      LINC_DATABASE_URL: ${LINC_DATABASE_URL:-postgresql://linc@postgres/linc}
      # Apart from the URL, so that any character may be in it.
      PGPASSWORD: ${POSTGRES_PASSWORD:-linc}
      LINC_API_KEYS: ${LINC_API_KEYS:?Copy .env.example to .env and set LINC_API_KEYS in it}
      LINC_EMBEDDING_MODEL: ${LINC_EMBEDDING_MODEL:-sentence-transformers/all-MiniLM-L6-v2}
      LINC_EMBEDDING_URL: ${LINC_EMBEDDING_URL:-http://embedder:8000}
      LINC_EMBEDDING_API_KEY: ${LINC_EMBEDDING_API_KEY:-}
    ports:
      - "${LINC_BIND:-127.0.0.1}:${LINC_PORT:-8000}:8000"
    depends_on:
      postgres:
        condition: service_healthy
      vllm:
        condition: service_healthy
      embedder:
        condition: service_healthy
        required: false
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
  # The image is built for CUDA 13, which needs NVIDIA's driver 580 or later.
  vllm:
    image: vllm/vllm-openai:v0.35.0
    command: >-
      ${VLLM_MODEL:-Qwen/Qwen3-4B-Instruct-2507}
      --max-model-len=${VLLM_CONTEXT:-auto}
      --gpu-memory-utilization=${VLLM_GPU_SHARE:-0.92}
      --tensor-parallel-size=${VLLM_GPUS:-1}
      ${VLLM_ARGS:-}
    scale: ${VLLM_SCALE:-1}
    environment:
      HF_TOKEN: ${HF_TOKEN:-}
      VLLM_NO_USAGE_STATS: "1"
    volumes:
      - models:/root/.cache/huggingface
    shm_size: 4gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: ${VLLM_GPUS:-1}
              capabilities: [gpu]
    healthcheck: &vllm-health
      test: ["CMD", "python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
      interval: 10s
      # It ends at the first answer. A first start downloads the weights, which may be 100 GB.
      start_period: 6h
    restart: unless-stopped

  # On the CPU, so that the language model has the card to itself.
  embedder:
    image: vllm/vllm-openai-cpu:v0.35.0-x86_64
    command:
      - ${LINC_EMBEDDING_MODEL:-sentence-transformers/all-MiniLM-L6-v2}
      - --runner=pooling
      - --dtype=float32
      - --enforce-eager
    scale: ${EMBEDDER_SCALE:-1}
    environment:
      HF_TOKEN: ${HF_TOKEN:-}
      VLLM_NO_USAGE_STATS: "1"
      VLLM_CPU_KVCACHE_SPACE: "1"
      VLLM_CPU_OMP_THREADS_BIND: nobind
    volumes:
      - models:/root/.cache/huggingface
    shm_size: 1gb
    healthcheck: *vllm-health
    restart: unless-stopped

volumes:
  database:
  models:
