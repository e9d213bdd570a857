#!/usr/bin/env bash
# usage: results.sh BENCH SPEEDS
# Prints the table of results.md: every policy's cost on every workload, the lowest in bold.
set -euo pipefail
bench=$1 speeds=$2
policies=agent,network,packer,fifo,edf,sjf,muri,cuckoo,hydra,plan,primal-dual,sampling,disc,equal-shares,halving
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

columns=()
run() {
	columns+=("$1")
	echo "running $1" >&2
	roost eval --policy $policies "${@:2}" | awk 'NR == 1 { at = index($0, " cost ") + 1; next } /^$/ { at = 0 } at { split(substr($0, at), cell, " "); print cell[1] }' >"$out/$1"
}
run test --trace "$bench/test" --cluster v100=2x8,p100=2x8,k80=2x8 --profile "$speeds"
run large --trace "$bench/large" --cluster v100=8x8,p100=8x8,k80=8x8 --profile "$speeds"
run generated
for scenario in cuckoo hydra hydra-heavy plan primal-dual sampling disc; do
	run "$scenario" --scenario "$scenario" --episodes 5
done

cd "$out"
for column in "${columns[@]}"; do
	lowest=$(sort -g "$column" | sed -n 1p)
	sed -i "s/^$lowest\$/**&**/" "$column"
done
printf '| Policy |' && printf ' %s |' "${columns[@]}" && printf '\n| --- |' && printf ' ---: |%.0s' "${columns[@]}" && echo
tr , '\n' <<<"$policies" | paste -d '|' - "${columns[@]}" | sed 's/|/ | /g; s/^/| /; s/$/ |/'
