#!/usr/bin/env bash
# Fuzzes all readers for SECONDS, from the samples in formats/. Further arguments go to libFuzzer.
set -euo pipefail

# Cargo calls this script again for each of our own crates, so all other builds are reused.
if [ -n "${RUSTC_WORKSPACE_WRAPPER-}" ]; then
    case "${CARGO_CRATE_NAME-}" in
    "" | build_script_*) exec "$@" ;;
    gmls_core) exec "$@" -Copt-level=1 -Coverflow-checks ;;
    *) exec "$@" -Copt-level=1 -Coverflow-checks -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares} ;;
    esac
fi

cd "$(dirname "$0")/.."
RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/fuzz.sh \
    cargo build --release --locked --workspace --features torch,fuzz --example fuzz
fuzz_directory=target/fuzz
mkdir -p $fuzz_directory/{corpus,found}
for sample in formats/foreign/* formats/stored/*/*; do
    { basename "$sample" && cat "$sample"; } >"$fuzz_directory/corpus/$(basename "$sample")"
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
TMPDIR=$scratch OMP_NUM_THREADS=1 target/release/examples/fuzz $fuzz_directory/corpus formats/found \
    -artifact_prefix=$fuzz_directory/found/ -max_total_time="$1" -max_len=32768 -timeout=10 \
    -rss_limit_mb=1024 "${@:2}"
