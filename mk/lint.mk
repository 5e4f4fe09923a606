# `make lint` runs every check, and `make format` applies the formatters. clang-tidy leaves a stamp for each file that
# passes and so looks only at what has changed; `make build/lint/base/text.c.ok` checks one file.
project_files = $(sort $(shell find . \( -name .git -o -path ./build -o -name node_modules \) -prune -o \
	-type f \( $(1) \) -printf '%P\n'))
C_FILES = $(call project_files,-name '*.[ch]')
JS_FILES = $(call project_files,-name '*.js' -o -name '*.mjs')
SHELL_FILES = $(shell grep -lE '^\#!/.*\b(ba)?sh$$' $(call project_files,-perm -u+x)) $(call project_files,-name '*.sh')
PAGE_SCRIPTS = $(filter gateway/%.js,$(JS_FILES))
NODE_BIN := tests/node_modules/.bin
LINTS := lint-format lint-layers lint-unused lint-shell lint-js lint-types lint-docs lint-tidy

.PHONY: lint format $(LINTS)
lint:
	@$(WITH) build lint node -- $(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(LINTS)

format:
	@$(WITH) lint -- clang-format -i $(C_FILES)
	@$(WITH) lint node -- $(NODE_BIN)/prettier --log-level warn --write $(JS_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)
	@$(NODE_BIN)/prettier --log-level warn --check $(JS_FILES)

lint-layers:
	@scripts/check-layers $(filter-out tests/%,$(C_FILES))

lint-unused: $(call objects,$(call sources,base chain remote gateway scripts)) $(BUILD)/obj/assets.o
	@scripts/check-unused $^

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR --source-path=scripts $(SHELL_FILES)

lint-js:
	@$(NODE_BIN)/eslint --config tests/eslint.config.mjs --max-warnings 0 $(JS_FILES)

lint-types:
	@$(if $(PAGE_SCRIPTS),$(NODE_BIN)/tsc --project tests/tsconfig.json)

TIDY_STAMPS := $(patsubst %,build/lint/%.ok,$(filter %.c,$(C_FILES)))
lint-tidy: $(TIDY_STAMPS)

build/lint/%.ok: % .clang-tidy | libraries
	@mkdir -p $(@D)
	@echo '  TIDY  $<'
	@$(CC) $(LANGUAGE) $(INCLUDES) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(LANGUAGE) $(INCLUDES) -fno-caret-diagnostics
	@touch $@

-include $(wildcard $(TIDY_STAMPS:.ok=.d))
