# Each tests/unit/NAME.c is one GTest program, linked against just the objects that it uses.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

$(BUILD)/libjisr.a: $(call objects,$(filter-out %/main.c,$(GATEWAY_SOURCES) $(RUNNER_SOURCES))) $(BUILD)/obj/assets.o
	@rm -f $@
	@$(AR) qcTs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libjisr.a
	@mkdir -p $(@D)
	@$(CC) $(LINK) $^ $(shell $(PKG_CONFIG) --libs $(GATEWAY_LIBRARIES) $(RUNNER_LIBRARIES)) -lm -o $@

.PHONY: unit-programs
unit-programs: $(UNIT_TESTS)
