import { testReads } from '../support/sql-reads.mjs';

testReads('mysql');
