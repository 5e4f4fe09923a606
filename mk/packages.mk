# Targets that need packages run a second make under scripts/with-packages, which installs what is missing.
WITH := scripts/with-packages
JOBS ?= $(shell nproc)
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: packages
packages:
	@$(WITH) build -- sh -c '[ -z "$$JISR_OVERLAY" ] || \
		echo "Only commands run under $(WITH) see these packages. Build with: $(WITH) build -- make"'
