.PHONY: demo
demo:
	@$(WITH) build demo -- $(MAKE) $(SUBMAKE_FLAGS) all
	@$(WITH) build demo -- demo/run $(BUILD)/jisr
