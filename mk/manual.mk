# The pages that are made from the program's own tables. `make docs` rewrites docs/tools.md; `make lint` checks it.
MANUAL_SOURCES := $(call sources,scripts/manual)

$(BUILD)/manual: $(call objects,$(MANUAL_SOURCES) $(filter-out gateway/main.c,$(GATEWAY_SOURCES))) $(BUILD)/obj/assets.o
	@echo '  LINK  $@'
	@$(CC) $(LINK) $^ $(shell $(PKG_CONFIG) --libs $(GATEWAY_LIBRARIES)) -lm -o $@

$(BUILD)/jisr.1 $(BUILD)/jisr.bash $(BUILD)/tools.md: $(BUILD)/manual
	@$< $(@F) >$@

.PHONY: docs lint-docs
docs: $(BUILD)/tools.md
	cp $< docs/tools.md

lint-docs: $(BUILD)/tools.md
	@diff -u docs/tools.md $< || { echo 'docs/tools.md is out of date. Run "make docs".' >&2; exit 1; }

test-programs: $(if $(SANITIZE),,build/jisr.1 build/jisr.bash)

-include $(patsubst %.c,$(BUILD)/obj/%.d,$(MANUAL_SOURCES))
