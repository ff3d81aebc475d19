.PHONY: test test-slow lint demo bench soak dist

# The scenarios that take most of the time. `.ci/run` runs both targets.
SLOW_TESTS = safety:: resilience:: stacks::model stacks::parents stacks::manual_git stacks::conflicts \
	reviews::landing reviews::batches reviews::append_only reviews::github_failures

test:
	cargo build --locked --workspace --bins --tests
	cargo test --locked --workspace -- $(addprefix --skip ,$(SLOW_TESTS))

test-slow:
	cargo build --locked --workspace --bins --tests
	cargo test --locked --workspace -- $(SLOW_TESTS)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/lint-scripts

demo bench soak dist:
	@scripts/$@
