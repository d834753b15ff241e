#!/bin/bash
# Usage: write-989441c.sh CLUSTER ZIP
# Has CLUSTER, the binary built from commit 989441c, write three data directories, and packs them.
# n0 and n1 each have a snapshot from a different moment with a log behind it, and n2 has only a log.
# The volumes are registered and not created, since a created one names its data directory's path.
set -eu
cluster=$(realpath "$1") zip=$(realpath "$2") root=$(mktemp -d) pids=()
trap 'kill -9 "${pids[@]}" 2>/dev/null || true; rm -rf "$root"' EXIT
cd "$root"
export BERTH_DATA_DIR=n2

start() {
  "$cluster" server -id "n$1" -peers n0=127.0.0.1:19701,n1=127.0.0.1:19702,n2=127.0.0.1:19703 \
    -data-dir "n$1" -http 127.0.0.1:0 "${@:2}" >"log$1" 2>&1 &
  pids[$1]=$!
  await "$1" listening
}
await() { timeout 60 sh -c "until grep -qs msg=$2 log$1; do sleep 0.1; done"; }
snapshot() { kill "${pids[$1]}"; wait "${pids[$1]}"; rm "log$1"; start "$1"; await "$1" ready; }
register() {
  cat >spec.hcl <<END
type = "host"
id = "$1"
name = "$1"
node_id = "$2"
host_path = "$3"
capability { access_mode = "single-node-single-writer", attachment_mode = "file-system" }
END
  "$cluster" volume register spec.hcl
}
run() {
  echo '{"Job": "'"$1"'", "Requests": [{"Name": "v", "Kind": "host", "Source": "'"$2"'", "Access": "single-node-single-writer"}]}' >group.json
  "$cluster" run group.json
}

start 0
start 1 -token-file n0/token
start 2 -token-file n0/token
for i in 0 1 2; do await $i ready; done

register early n0 /usr
run first early
snapshot 0
register middle n1 /etc
register forgotten n1 /var
run second middle
snapshot 1
"$cluster" volume delete early && exit 1 # refused, which that release logs too
"$cluster" volume deregister forgotten
register late n2 /dev
"$cluster" alloc stop -job second
run second middle

kill -9 "${pids[@]}"
wait
rm n?/token n?/address "$zip" -f
python3 -m zipfile -c "$zip" n0 n1 n2
