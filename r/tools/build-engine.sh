#!/bin/sh
# Builds the Rust crate as src/libtweedie_r.a. Makevars runs it, in src.
set -eu
PATH="$PATH:$HOME/.cargo/bin"
command -v cargo >/dev/null || { echo "tweedieeb needs Rust's cargo to build: see https://rustup.rs" >&2; exit 1; }

if [ -f ../../r/src/rust/Cargo.toml ] && [ -f ../../Cargo.lock ]; then
    workspace=../..
else
    # In the checkout, engine/ holds links to the Cargo workspace, which R CMD build turns into copies.
    # The manifest has another name there, so that cargo install --git does not find it twice.
    workspace=engine
    cp -p engine/workspace.toml engine/Cargo.toml
    mkdir -p engine/r/src
    cp -pR rust engine/r/src
fi

target=${CARGO_TARGET_DIR:-$workspace/target}
cargo build --release --locked --manifest-path "$workspace/Cargo.toml" --package tweedie-r --target-dir "$target"
cp "$target/release/libtweedie_r.a" .
