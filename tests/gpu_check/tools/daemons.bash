# shellcheck shell=bash
# Sourced by the steps that run a controller and agents, which end with the step.
set -euo pipefail
declare -A pids
finish() {
  local status=$?
  kill "${pids[@]}" 2>/dev/null || true
  wait
  ((status == 0)) || tail -n 20 ./*.log
}
trap finish EXIT

# eventually WHAT COMMAND...
eventually() {
  local what=$1 deadline=$((SECONDS + 120))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for $what" && return 1; }
    sleep 0.1
  done
  echo "ok: $what"
}

start_controller() {
  weftd controller --listen 127.0.0.1:0 --metrics 127.0.0.1:0 --data-dir data --interval 1h \
    2>controller.log &
  pids[controller]=$!
  eventually "the controller listens" grep -q "listens on" controller.log
  WEFT_CONTROLLER=127.0.0.1:$(sed -nE 's/.*listens on port ([0-9]+).*/\1/p' controller.log)
  export WEFT_CONTROLLER WEFT_CREDENTIALS=data/credentials/operator.pem
}

# start_agent NAME [OPTION]...
start_agent() {
  as-node "$1" weftd agent --credentials data/credentials/agent.pem --metrics 127.0.0.1:0 \
    --run-dir "run-$1" --interface lo --no-rdma --kubelet-socket '' --poll-interval 500ms \
    --log-level debug --node "$@" 2>"$1.log" &
  pids[$1]=$!
}

# status_has NODE REGEX
status_has() { grep -qE "$2" <<<"$(weft status --nodes "$1" --json 2>&1)"; }
