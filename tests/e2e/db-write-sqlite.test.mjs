import { testWrites } from '../support/sql-writes.mjs';

testWrites('sqlite');
