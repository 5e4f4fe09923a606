.PHONY: test-vm test-vm-programs
test-vm: deb
	@$(WITH) build demo vm node -- $(MAKE) $(SUBMAKE_FLAGS) test-vm-programs SANITIZE=
	@$(WITH) build demo vm node -- node tests/run.mjs --vm $(ONLY)

# Whatever else the VM tests need built is added here, as a prerequisite.
test-vm-programs: all
