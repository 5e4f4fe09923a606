# The real OpenCode, for the tests of agent_run. It is large, so it has a package folder of its own.
test-programs: tests/opencode/node_modules/.package-lock.json

tests/opencode/node_modules/.package-lock.json: tests/opencode/package-lock.json
	npm ci --prefix tests/opencode --ignore-scripts --no-audit --no-fund --loglevel=error
