import { testDumps } from '../support/dumps.mjs';

testDumps('sqlite');
