// The outside programs in tests/clients. They are slow, and reach no code that other tests leave unsanitized.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { needsAll } from './box.mjs';
import { CHECKOUT, SANITIZED } from './build.mjs';
import { onlyIf, skipUnless } from './needs.mjs';

export const CLIENTS = join(CHECKOUT, 'tests/clients');

export const clientFile = (path) => join(CLIENTS, 'node_modules', path);

export const needsClients = needsAll(
  onlyIf(!SANITIZED, 'the outside clients run on the plain build only'),
  skipUnless(existsSync(clientFile('')), 'tests/clients has no packages; "make test" installs them'),
  skipUnless(parseInt(process.versions.node) >= 22, 'it needs Node 22, which "make test" provides'),
);
