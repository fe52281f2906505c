#!/usr/bin/env bash
# Installs the last commit in each way that the README offers, and uses it outside the checkout.
# Usage: check-install.sh [archive] [command] [libraries] [packages] [torch]; by default all.
set -euo pipefail
cd "$(dirname "$0")/.."

checkout=$PWD
from=(--git "file://$checkout" --rev "$(git rev-parse HEAD)")
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/install}
# This checks the packaging, so it does not wait for optimised code.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=${CARGO_PROFILE_RELEASE_OPT_LEVEL:-0}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs the command at this path with no environment, up to the training of a network.
use_command() (
    cd "$(mktemp -d "$scratch/run.XXXX")"
    env -i "$1" simulate fields --samples 10 --alpha 0.5 --no-pictures --out . >&2
    env -i "$1" learn fields.npz --order 4 --out equation.json --plot fit.png | grep 'u_xx' >&2
    env -i "$1" learn fields.npz --order 2 --map mlp --epochs 1 --out network 2>&1 || true
)

use_library() (
    echo "== A new project that depends on $1 alone"
    cargo new --quiet --vcs none "$scratch/uses-$1"
    cd "$scratch/uses-$1"
    cargo add --quiet "$1" "${from[@]}"
    sed -n '/^```rust$/,/^```$/{/^```/!p;}' "$checkout/crates/$1/README.md" >src/main.rs
    if [ -n "${2-}" ]; then
        echo "fn main() { println!(\"cargo::rustc-link-arg={}\", std::env::var(\"$2\").unwrap()); }" >build.rs
    fi
    cargo run --quiet --release
)

check_archive() {
    tar -xzf "$(scripts/dist.sh)" -C "$scratch"
    use_command "$scratch"/sciml-*/bin/sciml | grep 'make build'
    bash -n "$scratch"/sciml-*/completions/sciml.bash
}

# Cargo would mistake the builds of the checkout for those of the clone.
clean_workspace_crates() {
    for crate in crates/*; do cargo clean --quiet --release -p "${crate#*/}"; done
}

check_command() {
    clean_workspace_crates
    (cd "$scratch" && cargo install --locked "${from[@]}" --root plain bench-suite)
    use_command "$scratch/plain/bin/sciml" | grep 'make build'
}

check_libraries() {
    for crate in gmls-core metrics gmls-pde sciml-data sciml-dmd sciml-report sciml-workflow dd-baselines; do
        use_library $crate
    done
}

check_packages() {
    cargo package --locked --allow-dirty -p sciml-base -p gmls-core -p metrics
}

check_torch() {
    export LIBTORCH=${LIBTORCH:-$(scripts/libtorch.sh --where)/torch}
    clean_workspace_crates
    (cd "$scratch" && cargo install --locked "${from[@]}" --root full bench-suite --features torch)
    use_command "$scratch/full/bin/sciml" | grep test_relative_l2
    use_library sciml-train DEP_SCIML_TRAIN_LINK_ARG
    use_library gmls-nn DEP_GMLS_NN_LINK_ARG
}

for check in ${*:-archive command libraries packages torch}; do
    echo "== Checking: $check"
    "check_$check"
done
echo "== All passed"
