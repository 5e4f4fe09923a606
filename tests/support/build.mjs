// Where the checkout and the build under test are. JISR_BUILD names another build, such as build/address.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CHECKOUT = resolve(fileURLToPath(import.meta.url), '../../..');
export const BUILD = resolve(CHECKOUT, process.env.JISR_BUILD || 'build');
export const JISR = resolve(BUILD, 'jisr');
export const SANITIZED = /\/(address|thread)$/.test(BUILD);
