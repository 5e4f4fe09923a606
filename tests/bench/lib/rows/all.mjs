import { AGENT_ROWS } from './agent.mjs';
import { CHAIN_ROWS } from './chains.mjs';
import { COMMAND_ROWS } from './commands.mjs';
import { DATA_ROWS } from './data.mjs';
import { FILE_ROWS } from './files.mjs';
import { GIT_ROWS } from './git.mjs';
import { SERVER_ROWS } from './server.mjs';
import { WEB_ROWS } from './web.mjs';

export const LOCAL_ROWS = [...CHAIN_ROWS, ...FILE_ROWS, ...COMMAND_ROWS, ...GIT_ROWS, ...DATA_ROWS, ...WEB_ROWS];
export const ALL_ROWS = [...LOCAL_ROWS, ...AGENT_ROWS, ...SERVER_ROWS];
