// The guest list and seating plan of a party.   node seating.mjs FILE
// VARIANT switches on one bug. Writes wait in one queue and replace the file atomically.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = path.resolve(process.argv[2] ?? 'seating.json');

async function load() {
  try {
    return JSON.parse(await fs.readFile(FILE, 'utf8'));
  } catch (error) {
    if (error.code === 'ENOENT') return { guests: [], tables: [] };
    throw error;
  }
}

let queue = Promise.resolve();
function change(edit) {
  const done = queue.then(async () => {
    const plan = await load();
    const answer = edit(plan);
    await fs.mkdir(path.dirname(FILE), { recursive: true });
    await fs.writeFile(`${FILE}.${process.pid}.new`, JSON.stringify(plan));
    await fs.rename(`${FILE}.${process.pid}.new`, FILE);
    return answer;
  });
  queue = done.catch(() => {});
  return done;
}

function pick(records, id, what) {
  const found = records.find((each) => each.id === id.toLowerCase());
  if (!found) throw new Error(`No ${what} with id ${id}. See ${what}s_list.`);
  return found;
}

function unseat(plan, guest) {
  for (const table of plan.tables) table.seated = table.seated.filter((id) => id !== guest.id);
  guest.table = null;
}

const cell = (value) => String(value).replaceAll('|', '\\|');
const markdown = (head, rows) => [head, head.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');
const guestTable = (plan, guests) => markdown(['Guest ID', 'Name', 'RSVP', 'Diet', 'Table'],
  guests.map((guest) => [guest.id, guest.name, guest.rsvp, guest.diet, plan.tables.find((table) => table.id === guest.table)?.label ?? '']));
const tableTable = (tables) => markdown(['Table ID', 'Label', 'Seats', 'Taken'], tables.map((table) => [table.id, table.label, table.seats, table.seated.length]));
const byName = (a, b) => a.name.localeCompare(b.name, 'en');

const words = (min, max) => z.string().trim().min(min).max(max).regex(/^[^\r\n]*$/).refine((value) => value.isWellFormed(), 'Must be valid Unicode');
const guest_id = z.uuid().describe('Guest ID, from guests_invite or guests_list');
const table_id = z.uuid().describe('Table ID, from tables_add or tables_list');
const name = words(1, 120).describe('Name of the guest, one line, trimmed');
const diet = words(0, 200).describe('Dietary needs, one line, trimmed; empty for none');
const rsvp = z.enum(['pending', 'yes', 'no']);

function build() {
  const server = new McpServer({ name: 'seating-plan', version: '2.1.0' });
  const tool = (toolName, description, shape, annotations, run) => server.registerTool(
    toolName, { description, inputSchema: z.object(shape), annotations },
    async (args) => {
      try {
        return { content: [{ type: 'text', text: await run(args) }] };
      } catch (error) {
        return { content: [{ type: 'text', text: `Error: ${error.message}` }], isError: true };
      }
    });

  tool('guests_invite', 'Add a guest to the list, with the RSVP pending and no table. Two guests may share a name.',
    { name, diet: diet.default('') }, { destructiveHint: false }, (args) => change((plan) => {
      const guest = { id: randomUUID(), ...args, rsvp: 'pending', table: null };
      plan.guests.push(guest);
      return guestTable(plan, [guest]);
    }));

  tool('guests_update', "Change a guest's name, diet or RSVP. What is left out is kept, and so is the guest's seat.",
    { guest_id, name: name.optional(), diet: diet.optional(), rsvp: rsvp.optional().describe("The guest's answer") },
    { idempotentHint: true }, ({ guest_id: id, ...fields }) => change((plan) => guestTable(plan, [Object.assign(pick(plan.guests, id, 'guest'), fields)])));

  tool('guests_uninvite', 'Remove a guest from the list and free their seat.', { guest_id }, { destructiveHint: true }, (args) => change((plan) => {
    const guest = pick(plan.guests, args.guest_id, 'guest');
    unseat(plan, guest);
    plan.guests = plan.guests.filter((each) => each !== guest);
    return `Removed ${guest.name}.`;
  }));

  tool('guests_list', 'List guests in alphabetical order of name, a page at a time. The last line says how many guests match in all.', {
    rsvp: rsvp.optional().describe('Only guests with this answer'),
    page: z.number().int().min(1).max(100000).default(1).describe('Page number, from 1'),
    per_page: z.number().int().min(1).max(100).default(25).describe('Guests on a page'),
  }, { readOnlyHint: true }, async (args) => {
    const plan = await load();
    const matching = plan.guests.filter((guest) => !args.rsvp || guest.rsvp === args.rsvp);
    const range = [(args.page - 1) * args.per_page, args.page * args.per_page];
    const shown = VARIANT === 'sorts_after_paging' ? matching.slice(...range).sort(byName) : matching.sort(byName).slice(...range);
    const total = (VARIANT === 'total_ignores_filter' ? plan.guests : matching).length;
    return `${guestTable(plan, shown)}\n\nPage ${args.page} of ${Math.max(1, Math.ceil(total / args.per_page))}. Matching guests: ${total}.`;
  });

  tool('tables_add', 'Add a table. Labels are unique, ignoring case; one that is in use is refused.', {
    label: words(1, 80).describe('What the table is called, one line, trimmed'),
    seats: z.number().int().min(1).max(40).default(8).describe('How many guests it takes'),
  }, { destructiveHint: false }, async (args) => {
    const requireFree = (plan) => {
      if (plan.tables.some((table) => table.label.toLowerCase() === args.label.toLowerCase())) throw new Error(`There is already a table called ${args.label}.`);
    };
    if (VARIANT === 'unique_check_races') {
      requireFree(await load());
      await pause(50);
    }
    return change((plan) => {
      if (VARIANT !== 'unique_check_races') requireFree(plan);
      plan.tables.push({ id: randomUUID(), ...args, seated: [] });
      return tableTable(plan.tables.slice(-1));
    });
  });

  tool('tables_list', 'List all tables in the order they were added, with how many seats are taken.', {}, { readOnlyHint: true },
    async () => tableTable((await load()).tables));

  tool('tables_show', 'Show one table and the guests who sit at it.', { table_id }, { readOnlyHint: true }, async (args) => {
    const plan = await load();
    const table = pick(plan.tables, args.table_id, 'table');
    const seated = table.seated.map((id) => pick(plan.guests, id, 'guest'));
    return `${tableTable([table])}\n\n${seated.length ? markdown(['Guest ID', 'Name'], seated.map((guest) => [guest.id, guest.name])) : 'Nobody sits here yet.'}`;
  });

  tool('tables_seat', 'Seat a guest at a table. A guest has one seat, so a guest who sits elsewhere is moved. A full table is refused.',
    { table_id, guest_id }, { idempotentHint: true }, (args) => change((plan) => {
      const [table, guest] = [pick(plan.tables, args.table_id, 'table'), pick(plan.guests, args.guest_id, 'guest')];
      if (!table.seated.includes(guest.id)) {
        if (table.seated.length >= table.seats) throw new Error(`${table.label} is full (${table.seats} seats).`);
        if (VARIANT !== 'move_keeps_old_seat') unseat(plan, guest);
        table.seated.push(guest.id);
      }
      guest.table = table.id;
      return guestTable(plan, [guest]);
    }));

  tool('tables_remove', 'Remove a table. Its guests stay on the list, without a seat.', { table_id }, { destructiveHint: true }, (args) => change((plan) => {
    const table = pick(plan.tables, args.table_id, 'table');
    for (const guest of plan.guests) if (guest.table === table.id) guest.table = null;
    plan.tables = plan.tables.filter((each) => each !== table);
    return `Removed the table ${table.label}.`;
  }));

  return server;
}

serveStdio(build);
