FROM python:3.11.13-slim-bookworm

COPY . /source
RUN pip install --no-cache-dir /source && useradd --create-home --uid 10001 linc

USER linc
WORKDIR /home/linc
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
CMD ["linc", "serve", "--host", "0.0.0.0", "--port", "8000"]
