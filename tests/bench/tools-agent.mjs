// agent_run through each interface, with the real OpenCode and a model that answers at once.
import { leaveTheNetwork, needsAgent, startAgentWorld } from '../support/agent.mjs';
import { startModel } from '../support/model.mjs';
import { AGENT_ROWS } from './lib/rows/agent.mjs';
import { timeRows } from './lib/timing.mjs';

if (needsAgent.skip) throw new Error(needsAgent.skip);
leaveTheNetwork();

const model = await startModel();
const world = await startAgentWorld(model);
await timeRows(world, AGENT_ROWS, { fixtures: { model } });
model.close();
await world.close();
