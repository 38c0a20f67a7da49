.PHONY: run test lint lab bench soak fuzz licences accuracy build package

# rustup puts cargo here, and a shell that was open before it ran does not know yet.
export PATH := $(PATH):$(HOME)/.cargo/bin

## Start a server and a local agent, and with no RDMA device a simulated cluster. PORT=N chooses the port.
run: build
	@scripts/run

test: build
	@scripts/install test
	cargo test --workspace --locked
	scripts/postgres run cargo test --workspace --locked --lib -- state::window:: jobs::history::
	scripts/victoria-metrics run scripts/postgres run cargo test --workspace --locked --test api --test pages
	scripts/victoria-metrics run cargo test --workspace --locked --lib -- --ignored state::window::tests::series_store
	npm --prefix tests/browser test

lint:
	@scripts/install build lint
	@scripts/lint

## The slow tests, on real RDMA components in a virtual machine.
lab: build package
	@scripts/install lab
	tests/lab/run

## Speed and memory, each beside a peer or a smaller input in the same run.
bench:
	@scripts/install build bench package
	cargo build --workspace --locked --release
	packaging/compile $${CARGO_TARGET_DIR:-target}/portable fabricwatch-agent
	BENCH_AGENT=$${CARGO_TARGET_DIR:-target}/portable/fabricwatch-agent tests/bench/run

## Each parser on mutated input. FUZZ_SECONDS=N is the time for each, and TARGETS='log wire' chooses some.
fuzz:
	@scripts/install build fuzz
	fuzz/run $(TARGETS)

## The licences and sources of the crates that we depend on.
licences:
	@scripts/install licences
	PATH=$$PWD/.tools/deny/bin:$$PWD/.tools/bin:$$PATH cargo deny --locked check licenses bans sources

## The long fault tests, on a release build. SOAK_MINUTES=N sets the length of the longest, and ARGS picks some by name.
soak:
	@scripts/install build test
	cargo build --workspace --locked --release
	FABRICWATCH_BIN=$$(realpath $${CARGO_TARGET_DIR:-target}/release) \
		cargo test --workspace --locked --test faults -- --ignored --nocapture --test-threads 1 $(ARGS)

## How often the verdict is right, in simulation. ARGS='--seed 7 --misses' passes options.
accuracy:
	@scripts/install build
	cargo build --workspace --locked --release --bin fabricwatch-accuracy
	$${CARGO_TARGET_DIR:-target}/release/fabricwatch-accuracy $(ARGS)

## A deb, an rpm and a tarball of the server and of the agent, in dist/.
package:
	@scripts/install build package
	packaging/compile $${CARGO_TARGET_DIR:-target}/portable
	packaging/assemble $${CARGO_TARGET_DIR:-target}/portable dist

build:
	@scripts/install build
	cargo build --workspace --locked
