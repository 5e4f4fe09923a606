# The runner with tests/support/faulty-runner.c linked around each call that changes a disk.
FAULTY_CALLS := fd_write_all fsync fdatasync ftruncate fallocate renameat renameat2 linkat symlinkat unlinkat mkdirat \
	chmod fchownat

$(BUILD)/tests/faulty-runner: $(call objects,tests/support/faulty-runner.c $(RUNNER_SOURCES) $(SHARED_SOURCES))
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(CC) $(LINK) $(FAULTY_CALLS:%=-Wl,--wrap=%) $^ $(shell $(PKG_CONFIG) --libs $(RUNNER_LIBRARIES)) -lm -o $@

test-programs: $(BUILD)/tests/faulty-runner

# `make soak KILLS=200 MINUTES=5 SEED=7` repeats a shorter run.
MINUTES ?= 20
KILLS ?= 1000
.PHONY: soak
soak:
	@$(WITH_TESTS) $(MAKE) $(SUBMAKE_FLAGS) all build/tests/faulty-runner SANITIZE=
	@$(WITH_TESTS) node tests/soak/limits.mjs
	@$(WITH_TESTS) node tests/soak/kills.mjs $(KILLS) $(SEED)
	@$(WITH_TESTS) node tests/soak/mixed.mjs $(MINUTES) $(SEED)
