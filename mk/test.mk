# `make test ONLY='edit undo'` runs just the test files whose path holds one of those words.
WITH_TESTS := $(WITH) build demo runners test node --

.PHONY: test test-thread test-programs
test:
	@$(WITH_TESTS) $(MAKE) $(SUBMAKE_FLAGS) test-programs SANITIZE=
	@$(WITH_TESTS) $(MAKE) $(SUBMAKE_FLAGS) test-programs SANITIZE=address
	@$(WITH_TESTS) node tests/run.mjs --build build --build build/address $(ONLY)

test-thread: runners
	@$(WITH_TESTS) $(MAKE) $(SUBMAKE_FLAGS) test-programs SANITIZE=thread
	@$(WITH_TESTS) node tests/run.mjs --build build/thread $(ONLY)

# Whatever else the tests need built is added here, as a prerequisite.
test-programs: all unit-programs
