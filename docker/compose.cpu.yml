# vLLM without a GPU: docker compose -f docker-compose.yml -f docker/compose.cpu.yml up
services:
  vllm:
    image: vllm/vllm-openai-cpu:v0.35.0-x86_64
    command: >-
      ${VLLM_MODEL:-HuggingFaceTB/SmolLM2-360M-Instruct}
      --max-model-len=${VLLM_CONTEXT:-auto}
      ${VLLM_ARGS:-}
    environment:
      VLLM_CPU_KVCACHE_SPACE: "4"
    deploy: !reset {}
