# `make runners` also builds the runner for the other architecture, so that one gateway serves x86-64 and arm64 hosts.
OTHER_ARCH := $(if $(filter aarch64,$(ARCH)),x86_64,aarch64)
DEBIAN_NAME_x86_64 := amd64
DEBIAN_NAME_aarch64 := arm64
OTHER_TRIPLET := $(OTHER_ARCH)-linux-gnu
OTHER_PACKAGES := libglib2.0-dev libjansson-dev libssl-dev libsqlite3-dev libpcre2-dev libseccomp-dev libyaml-dev \
	zlib1g-dev
OTHER_LIBRARIES := $(or $(JISR_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jisr)/libraries-$(OTHER_ARCH)
OTHER_USR := $(OTHER_LIBRARIES)/root/usr
OTHER_INCLUDES := $(addprefix -isystem $(OTHER_USR)/,include include/$(OTHER_TRIPLET) include/glib-2.0 \
	lib/$(OTHER_TRIPLET)/glib-2.0/include)
OTHER_OBJECTS := $(patsubst %.c,build/$(OTHER_ARCH)/%.o,$(RUNNER_SOURCES) $(SHARED_SOURCES))
OTHER_CC ?= $(OTHER_TRIPLET)-gcc
OTHER_RUNNER := build/jisr-runner-$(OTHER_ARCH)

# GLib and SQLite refer to functions that a static program cannot use. remote/runner/static.c stands in for them.
absent = $(foreach name,$(2),-Wl,--wrap=$(name),--defsym=__wrap_$(name)=$(1))
ABSENT_FLAGS := $(call absent,absent_pointer,getpwuid dlopen) $(call absent,absent_status,getpwnam_r getpwuid_r)
$(BUILD)/jisr-runner-$(ARCH): private LINK += $(if $(SANITIZE),,$(ABSENT_FLAGS))

.PHONY: runners
runners:
	@$(WITH) build runners -- $(MAKE) $(SUBMAKE_FLAGS) SANITIZE= build/jisr-runner-$(ARCH) $(OTHER_RUNNER)

test-programs: $(if $(SANITIZE),,$(OTHER_RUNNER))

$(OTHER_LIBRARIES)/unpacked:
	@echo '  FETCH $(DEBIAN_NAME_$(OTHER_ARCH)) libraries into $(@D)'
	@scripts/foreign-libraries $(@D) $(DEBIAN_NAME_$(OTHER_ARCH)) $(OTHER_PACKAGES)

build/$(OTHER_ARCH)/%.o: %.c | $(OTHER_LIBRARIES)/unpacked
	@mkdir -p $(@D)
	@echo '  CC    $< ($(OTHER_ARCH))'
	@$(OTHER_CC) $(COMPILE) $(OTHER_INCLUDES) -MMD -MP -c $< -o $@

$(OTHER_RUNNER): $(OTHER_OBJECTS)
	@echo '  LINK  $@'
	@$(OTHER_CC) $(LINK) $(ABSENT_FLAGS) -static -s $^ -L$(OTHER_USR)/lib/$(OTHER_TRIPLET) \
		$(shell $(PKG_CONFIG) --static --libs-only-l $(RUNNER_LIBRARIES)) -lm -o $@

-include $(OTHER_OBJECTS:.o=.d)
