// A taxi's fares. With VARIANT=uncapped it breaks a promise that only its description makes.
// With VARIANT=limited it gives only ten fares.
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT, ADDED_WORDS = '' } = process.env;
const say = (text) => ({ content: [{ type: 'text', text }] });
const closed = { readOnlyHint: true, openWorldHint: false };
let shifts = 0;
let fares = 0;

serveStdio(() => {
  const server = new McpServer({ name: 'fares', version: '1.0.0' });
  const tool = (name, description, shape, annotations, run) =>
    server.registerTool(name, { description, inputSchema: z.object(shape), annotations }, run);

  tool('fare', `Two for each kilometre, and never more than 30.${ADDED_WORDS}`, { km: z.number().min(0) }, closed, ({ km }) => {
    if (VARIANT === 'limited' && (fares += 1) > 10) throw new Error('Rate limit exceeded');
    return say(JSON.stringify({ fare: VARIANT === 'uncapped' ? 2 * km : Math.min(2 * km, 30) }));
  });
  tool('zone', 'The zone of a rank, by the sign that it has.', { sign: z.string() }, closed, ({ sign }) =>
    sign === 'north/7' ? say('Zone A') : { ...say('No rank has that sign.'), isError: true },
  );
  tool('begin_shift', 'Begin a shift, and give its number.', {}, {}, () => {
    appendFileSync('shifts.txt', 'begun\n');
    return say(`Shift ${(shifts += 1)}`);
  });
  return server;
});
