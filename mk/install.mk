# `make install`, `make uninstall` and `make deb`. The program lives in lib/jisr, beside its runners and its bundle.
PREFIX ?= /usr/local
HOME_DIR = $(DESTDIR)$(PREFIX)/lib/jisr
DOC_DIR = $(DESTDIR)$(PREFIX)/share/doc/jisr
LINK_FILE = $(DESTDIR)$(PREFIX)/bin/jisr
MAN_FILE = $(DESTDIR)$(PREFIX)/share/man/man1/jisr.1
COMPLETION_FILE = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/jisr
UNIT_FILE = $(DESTDIR)$(PREFIX)/lib/systemd/system/jisr.service
DEB_FILE = build/jisr_$(VERSION)_$(DEBIAN_NAME_$(ARCH)).deb

.PHONY: install install-files uninstall deb
install:
	@$(MAKE) $(SUBMAKE_FLAGS) runners || \
		echo 'The $(OTHER_ARCH) runner could not be built, so this installation serves only $(ARCH) hosts.' >&2
	@$(MAKE) $(SUBMAKE_FLAGS) install-files SANITIZE=

install-files: all build/jisr.1 build/jisr.bash
	install -D -m 755 -t '$(HOME_DIR)' build/jisr build/jisr-runner-*
	rm -rf '$(HOME_DIR)/bundle'
	cp -R bundle '$(HOME_DIR)/' && chmod -R u+w,go=u-w '$(HOME_DIR)/bundle'
	install -d '$(dir $(LINK_FILE))' && ln -sfn ../lib/jisr/jisr '$(LINK_FILE)'
	install -D -m 644 build/jisr.1 '$(MAN_FILE)'
	install -D -m 644 build/jisr.bash '$(COMPLETION_FILE)'
	sed 's|/usr/bin/jisr|$(PREFIX)/bin/jisr|' systemd/jisr.service | install -D -m 644 /dev/stdin '$(UNIT_FILE)'
	install -D -m 644 -t '$(DOC_DIR)/docs' docs/*
	install -m 644 -t '$(DOC_DIR)' README.md CHANGELOG.md LICENSE .env.example

uninstall:
	rm -rf '$(HOME_DIR)' '$(DOC_DIR)'
	rm -f '$(LINK_FILE)' '$(MAN_FILE)' '$(COMPLETION_FILE)' '$(UNIT_FILE)'

deb: runners
	@rm -rf build/deb
	@$(WITH) build deb -- $(MAKE) $(SUBMAKE_FLAGS) --silent install-files SANITIZE= PREFIX=/usr DESTDIR=build/deb
	@$(WITH) build deb -- scripts/make-deb build/deb $(VERSION) $(DEB_FILE)
