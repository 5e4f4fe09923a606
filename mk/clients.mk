# The conformance suite and the real clients, which only the tests of the plain build use.
test-programs: $(if $(SANITIZE),,tests/clients/node_modules/.package-lock.json)

tests/clients/node_modules/.package-lock.json: tests/clients/package-lock.json
	@echo '  NPM   tests/clients'
	@npm ci --prefix tests/clients --ignore-scripts --no-audit --no-fund --loglevel=error >&2
