#!/usr/bin/env bash
# Builds an archive of the command, its completions and its manual, and prints the archive's path.
# It is the command without libtorch, which needs no library but the system's C library.
set -euo pipefail
cd "$(dirname "$0")/.."

# A separate target directory preserves the full command that `make build` leaves in target/release.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target/dist}
echo "Building the command without libtorch in $CARGO_TARGET_DIR" >&2
cargo build --release --locked -p bench-suite --bin sciml
sciml=$CARGO_TARGET_DIR/release/sciml
name=$("$sciml" --version | tr ' ' -)-$(rustc -vV | sed -n 's/^host: //p')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package_directory=$stage/$name
mkdir -p "$package_directory"/{bin,completions}
cp "$sciml" "$package_directory/bin"
"$sciml" completions bash >"$package_directory/completions/sciml.bash"
"$sciml" completions zsh >"$package_directory/completions/_sciml"
"$sciml" completions fish >"$package_directory/completions/sciml.fish"
tar -cf - LICENSE README.md CHANGELOG.md CITATION.md docs crates/*/README.md | tar -xf - -C "$package_directory"
cargo tree --locked -p bench-suite --edges normal,no-proc-macro --prefix none --format '{p}: {l}' |
    grep -v ' (/' | sed 's/ (\*)$//' | sort -u >"$package_directory/DEPENDENCIES.txt"
tar -czf "$stage/$name.tar.gz" -C "$stage" "$name"
mv "$stage/$name.tar.gz" "$CARGO_TARGET_DIR"
echo "$CARGO_TARGET_DIR/$name.tar.gz"
