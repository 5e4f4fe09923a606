# `make bench` runs every benchmark in tests/bench, and `make bench ONLY='peers search'` the named ones.
BENCHMARKS = $(or $(ONLY),$(basename $(notdir $(wildcard tests/bench/*.mjs))))

.PHONY: bench bench-run
bench:
	@$(WITH) build demo test bench vm node -- $(MAKE) $(SUBMAKE_FLAGS) bench-run SANITIZE=

bench-run: all tests/bench/peer/node_modules/.package-lock.json tests/opencode/node_modules/.package-lock.json
	@for name in $(BENCHMARKS); do printf '\n## %s\n\n' $$name; node tests/bench/$$name.mjs || exit; done

tests/bench/peer/node_modules/.package-lock.json: tests/bench/peer/package-lock.json
	npm ci --prefix tests/bench/peer --ignore-scripts --no-audit --no-fund --loglevel=error
