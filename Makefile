# Every cargo command names the whole workspace, so that features resolve one way and wasmtime is
# built once for each profile. Only `lint` and the `*-temporal` targets compile Temporal's crates.
HOST := --workspace --exclude reprise-temporal

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
export REPRISE_BIN := $(TARGET_DIR)/debug/reprise
DEMO := $(REPRISE_BIN) --data $(TARGET_DIR)/demo
ON_POSTGRES := host:: graphs::interfaces --skip host::nodes --skip host::manual --skip host::new_app
PROFILE ?= release
DIST := $(TARGET_DIR)/dist
TEMPORAL_TOOLS := $(TARGET_DIR)/temporal-tools
WITH_TEMPORAL := PATH="$(TEMPORAL_TOOLS)/python/bin:$(TEMPORAL_TOOLS)/cli/bin:$$PATH"

.PHONY: run test soak test-console test-temporal lint bench bench-temporal bench-peers install dist
.PHONY: test-install record-store build wasm-target postgres temporal-tools

# Runs the order example, then replays its history.
run: build
	rm -rf $(TARGET_DIR)/demo
	$(DEMO) run examples/order fulfil --input @examples/order/order.json --id demo
	$(DEMO) history demo > $(TARGET_DIR)/demo/demo.jsonl
	$(DEMO) replay examples/order $(TARGET_DIR)/demo/demo.jsonl

# The tests of the host as a whole run on both stores.
test: build postgres
	cargo test $(HOST)
	REPRISE_TEST_STORE=postgres cargo test $(HOST) --test all -- $(ON_POSTGRES)

# The fault tests at length, on a release build.
soak: wasm-target postgres
	cargo build $(HOST) --bins --release
	REPRISE_BIN=$(TARGET_DIR)/release/reprise cargo test $(HOST) --test all -- \
		faults::soak --ignored --nocapture --test-threads=1

# The web console, in headless Chromium.
test-console: build
	@.ci/browser
	cargo test $(HOST) --test console

test-temporal: wasm-target temporal-tools
	$(WITH_TEMPORAL) cargo test --workspace --test temporal

lint: wasm-target
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy --target wasm32-wasip2 --package reprise-sdk $(GUESTS) -- -D warnings
	.ci/lint $(TARGET_DIR)/linters

bench: wasm-target postgres
	cargo bench $(HOST) --bench all -- $(CASES)

bench-temporal: wasm-target temporal-tools
	$(WITH_TEMPORAL) cargo bench --workspace --bench temporal

bench-peers: temporal-tools
	$(WITH_TEMPORAL) tests/benches/peers/run $(CASES)

install: wasm-target
	cargo install --locked --path host/cli

dist:
	cargo build --locked --profile $(PROFILE) $(HOST) --bin reprise
	packaging/dist $(TARGET_DIR)/$(PROFILE:dev=debug)/reprise $(abspath $(DIST))

test-install: wasm-target
	CARGO_TARGET_DIR=$(TARGET_DIR) packaging/test

record-store: build
	tests/stores/record

build: wasm-target
	cargo build $(HOST) --bins

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

postgres:
	@.ci/postgres

temporal-tools:
	@.ci/temporal-tools $(TEMPORAL_TOOLS)

GUESTS = $(addprefix --package ,$(notdir $(patsubst %/src/lib.rs,%,$(wildcard examples/*/src/lib.rs tests/guests/*/src/lib.rs))))
