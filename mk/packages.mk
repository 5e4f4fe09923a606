# Targets that need packages run a second make under scripts/with-packages, which installs what is missing.
WITH := scripts/with-packages
JOBS ?= $(shell nproc)
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: packages
packages:
	@$(WITH) build
