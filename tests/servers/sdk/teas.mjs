// A shelf of teas, told in prose, with two loose searches. VARIANT switches on one bug.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const teas = new Map();
let made = 0;

function need(id) {
  if (!teas.has(id)) throw new Error(`There is no tea ${id}.`);
  return teas.get(id);
}

const index = (some) => `${some.length} tea(s)\n${some.map((it) => `- \`${it.id}\` ${it.name}`).join('\n')}`;

serveStdio(() => {
  const server = new McpServer({ name: 'teas', version: '1.0.0' });
  const tool = (name, description, shape, run, annotations) =>
    server.registerTool(name, { description, inputSchema: z.object(shape), annotations }, (args) => ({
      content: [{ type: 'text', text: run(args) }],
    }));
  const [id, text, reads] = [z.string(), z.string().min(1).max(200), { readOnlyHint: true }];
  const [water, seconds] = [z.enum(['warm', 'hot', 'boiling']), z.number().int().min(1).max(900)];

  const fields = { name: text, leaves: z.array(text).min(1), water: water.default('hot'), seconds: seconds.default(180) };
  tool('add_tea', 'Put a tea on the shelf.', fields, (it) => {
    const tea = { ...it, id: `t-${(made += 1)}` };
    teas.set(tea.id, tea);
    return `Added \`${tea.id}\`.`;
  });
  const show = (tea) => `Name: ${tea.name}\nWater: ${tea.water}\nSeconds: ${tea.seconds}\nLeaves: ${tea.leaves.join('\n')}`;
  tool('show_tea', 'One tea.', { id }, (it) => show(need(it.id)), reads);
  const brewing = { id, water: water.optional(), seconds: seconds.optional() };
  tool('change_brewing', 'Change how a tea is brewed.', brewing, (it) => {
    const tea = need(it.id);
    tea.water = it.water ?? (process.env.VARIANT === 'choice_resets' ? 'hot' : tea.water);
    tea.seconds = it.seconds ?? tea.seconds;
    return 'Changed.';
  });
  tool('remove_tea', 'Take a tea off the shelf.', { id }, (it) => `Removed: ${teas.delete(need(it.id).id)}.`);
  const withLeaf = ({ leaf }) => [...teas.values()].filter((tea) => tea.leaves.some((it) => it.includes(leaf)));
  tool('find_by_leaf', 'The teas with such a leaf.', { leaf: text }, (it) => index(withLeaf(it)), reads);
  // Every tea is near enough, and their order follows the query.
  const ranked = ({ query }) => (query.charCodeAt(query.length - 1) % 2 ? [...teas.values()] : [...teas.values()].reverse());
  tool('rank_teas', 'All teas, the nearest to a query first.', { query: text }, (it) => index(ranked(it)), reads);
  return server;
});
