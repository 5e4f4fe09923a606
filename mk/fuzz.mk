# Each tests/fuzz/NAME.c is one libFuzzer program. `make fuzz ONLY='sql mcp' FUZZ_SECONDS=60` runs some for less long.
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_NAMES := $(or $(ONLY),$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_MAKE = $(WITH) build fuzz -- $(MAKE) $(SUBMAKE_FLAGS) --keep-going SANITIZE=fuzz CC='$(FUZZ_CC)'

.PHONY: fuzz fuzz-short
fuzz:
	@$(FUZZ_MAKE) $(FUZZ_NAMES:%=fuzz-long-%)

fuzz-short:
	@$(FUZZ_MAKE) $(FUZZ_NAMES:%=fuzz-short-%)

ifeq ($(SANITIZE),fuzz)
# clang takes a variable that only holds a lock until its scope ends for an unused one.
SANITIZE_fuzz := $(SANITIZE_address) -fsanitize=fuzzer-no-link -O1 -gline-tables-only -Wno-unused-variable
FUZZ_SOURCES := $(filter-out gateway/cli/% gateway/console/% gateway/main.c,$(GATEWAY_SOURCES)) \
	$(addprefix remote/runner/,access/patterns.c write/edit.c write/env.c) $(wildcard tests/fuzz/support/*.c)
# tests/fuzz/support/island.c stands in for every call that would leave the process.
FUZZ_WRAPPED := remote_call remote_stream_open fetch_url fetch_connect

build/fuzz/libfuzzed.a: $(call objects,$(FUZZ_SOURCES)) build/fuzz/obj/assets.o
	@rm -f $@
	@$(AR) qcTs $@ $^

$(FUZZ_NAMES:%=build/fuzz/%): build/fuzz/%: build/fuzz/obj/tests/fuzz/%.o build/fuzz/libfuzzed.a | build/fuzz/bundle
	@echo '  LINK  $@'
	@$(CC) $(LINK) -fsanitize=fuzzer $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $^ \
		$(shell $(PKG_CONFIG) --libs $(GATEWAY_LIBRARIES) libseccomp) -lm -o $@

# The long run keeps what it learns for the next one.
fuzz-long-%: build/fuzz/%
	@tests/fuzz/run $* build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS)

fuzz-short-%: build/fuzz/%
	@rm -rf build/fuzz/short/$*
	@tests/fuzz/run $* build/fuzz/short/$* -seed=1 -runs=2000

-include $(patsubst %.c,build/fuzz/obj/%.d,$(call sources,tests/fuzz))
endif
