# `make` builds build/jisr and its runner, and installs nothing. The other targets are in mk/.
# `make SANITIZE=address` (with UBSan) and `make SANITIZE=thread` build into a folder of their own.
-include local.mk

VERSION := 0.1.0
ARCH := $(shell uname -m)
BUILD := build$(SANITIZE:%=/%)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong

GATEWAY_LIBRARIES := glib-2.0 jansson libssl libcrypto sqlite3 libssh libmicrohttpd libcrypt libgit2 yaml-0.1 libcurl \
	libxml-2.0 libpq libmariadb hiredis libpcre2-8
RUNNER_LIBRARIES := glib-2.0 jansson libcrypto sqlite3 libpcre2-8 libseccomp yaml-0.1 zlib

SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -U_FORTIFY_SOURCE
SANITIZE_thread := -fsanitize=thread
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror \
	-Wno-missing-field-initializers
LANGUAGE := -std=gnu17 -I. -D_GNU_SOURCE -DJISR_VERSION='"$(VERSION)"' -DPCRE2_CODE_UNIT_WIDTH=8 \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74
INCLUDES := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(GATEWAY_LIBRARIES) 2>/dev/null))
COMPILE = $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -ffunction-sections -fdata-sections
LINK = $(CFLAGS) $(SANITIZE_$(SANITIZE)) $(LDFLAGS) -pthread -Wl,--gc-sections,--as-needed,-z,relro,-z,now

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

RUNNER_SOURCES := $(call sources,remote/runner)
SHARED_SOURCES := $(filter-out base/db.c base/asset.c,$(call sources,base)) $(call sources,remote/wire)
GATEWAY_SOURCES := $(filter-out $(RUNNER_SOURCES),$(call sources,base chain remote gateway))
ASSETS := $(sort $(shell find base/migrations gateway -type f \( -path '*/migrations/*' -o -path '*/assets/*' \)))

.PHONY: all clean libraries
.DELETE_ON_ERROR:
.SECONDARY:

# The gateway finds its runners and its bundle beside its own executable, here and when installed.
all: $(BUILD)/jisr $(BUILD)/jisr-runner-$(ARCH) $(BUILD)/bundle

libraries:
	@$(PKG_CONFIG) --print-errors --short-errors --exists $(GATEWAY_LIBRARIES) $(RUNNER_LIBRARIES) || \
		{ echo 'Libraries are missing. "make packages" installs them on Debian.' >&2; exit 1; }

$(BUILD)/obj/%.o: %.c | libraries
	@mkdir -p $(@D)
	@echo '  CC    $<'
	@$(CC) $(COMPILE) $(INCLUDES) -MMD -MP -c $< -o $@

$(BUILD)/obj/assets.o: scripts/embed $(ASSETS) $(sort $(dir $(ASSETS))) | libraries
	@mkdir -p $(@D)
	@scripts/embed $(ASSETS) >$(@:.o=.c)
	@CCACHE_DISABLE=1 $(CC) $(COMPILE) $(INCLUDES) -c $(@:.o=.c) -o $@

$(BUILD)/jisr: $(call objects,$(GATEWAY_SOURCES)) $(BUILD)/obj/assets.o
	@echo '  LINK  $@'
	@$(CC) $(LINK) $^ $(shell $(PKG_CONFIG) --libs $(GATEWAY_LIBRARIES)) -lm -o $@

# Sanitizers cannot be linked statically, so those runners work on this machine only.
$(BUILD)/jisr-runner-$(ARCH): $(call objects,$(RUNNER_SOURCES) $(SHARED_SOURCES))
	@echo '  LINK  $@'
	@$(CC) $(LINK) $(if $(SANITIZE),,-static -s) $^ \
		$(shell $(PKG_CONFIG) $(if $(SANITIZE),,--static) --libs $(RUNNER_LIBRARIES)) -lm -o $@

$(BUILD)/bundle:
	@mkdir -p $(@D)
	@ln -sfnr bundle $@

clean:
	rm -rf build

include $(sort $(wildcard mk/*.mk))
-include $(patsubst %.c,$(BUILD)/obj/%.d,$(call sources,base chain remote gateway tests/unit))
