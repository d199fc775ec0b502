#!/usr/bin/env bash
# Starts the service, calibrates the example task, and stays in the foreground until Ctrl-C.
set -euo pipefail
port=$1
log=.venv/service.log
export LINC_URL=http://127.0.0.1:$port
keys=${LINC_API_KEYS:-}
export LINC_API_KEY=${LINC_API_KEY:-${keys%%[, ]*}}

answers() { curl --silent --output /dev/null "$LINC_URL/health"; }
if answers; then
  echo "Port $port is in use. Choose another: make run PORT=$((port + 1))" >&2
  exit 1
fi

echo "Starting. The first time, this downloads the models (0.8 GB). The log is $log."
linc serve --port "$port" >"$log" 2>&1 &
service=$!
trap 'kill "$service" 2>/dev/null || true; wait' EXIT
until answers; do
  kill -0 "$service" 2>/dev/null || { tail -n 5 "$log" >&2; exit 1; }
  sleep 1
done

linc predict example "Is the task there already?" >/dev/null 2>&1 ||
  linc calibrate example examples/tickets.csv

authorization=
[[ -z $LINC_API_KEY ]] || authorization=' -H "Authorization: Bearer $LINC_API_KEY"'
cat <<TEXT

The service runs until you press Ctrl-C. Open $LINC_URL in a browser, or try in another terminal:

curl $LINC_URL/predict$authorization -H 'Content-Type: application/json' -d '{"task": "example", "inputs": ["I was billed twice."]}'

TEXT
wait "$service"
