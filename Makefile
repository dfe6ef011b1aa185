# Every cargo command names the whole workspace, so that features resolve one way and wasmtime is
# built once for each profile. Only `test-temporal` and `lint` compile Temporal's crates.
HOST := --workspace --exclude reprise-temporal

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
export REPRISE_BIN := $(TARGET_DIR)/debug/reprise
DEMO := $(REPRISE_BIN) --data $(TARGET_DIR)/demo

.PHONY: run test lint bench install build wasm-target

# Runs the order example, then replays its history.
run: build
	rm -rf $(TARGET_DIR)/demo
	$(DEMO) run examples/order fulfil --input @examples/order/order.json --id demo
	$(DEMO) history demo > $(TARGET_DIR)/demo/demo.jsonl
	$(DEMO) replay examples/order $(TARGET_DIR)/demo/demo.jsonl

test: build
	cargo test $(HOST)

lint: wasm-target
	cargo fmt --all --check
	cargo clippy $(HOST) --all-targets -- -D warnings
	cargo clippy --target wasm32-wasip2 --package reprise-sdk $(GUESTS) -- -D warnings

bench: wasm-target
	cargo bench $(HOST) --bench all -- $(CASES)

install: wasm-target
	cargo install --locked --path host/cli

build: wasm-target
	cargo build $(HOST) --bins

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

GUESTS = $(addprefix --package ,$(notdir $(patsubst %/src/lib.rs,%,$(wildcard examples/*/src/lib.rs tests/guests/*/src/lib.rs))))
