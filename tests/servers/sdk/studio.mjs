// A studio's boards, each with pins. VARIANT switches on one bug.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const has = (bug) => process.env.VARIANT === bug;
const boards = new Map();
const wall = [];
let made = 0;

function add(fields) {
  const board = { archived: false, pins: [], pinned: 0, ...fields, id: `b-${(made += 1)}` };
  boards.set(board.id, board);
  return board;
}

function need(id) {
  if (!boards.has(id)) throw new Error(`There is no board ${id}.`);
  return boards.get(id);
}

function list({ owner, include_archived, sort, limit, offset }) {
  const all = [...boards.values()].filter((it) => !it.archived || (include_archived && !has('flag_ignored')));
  const found = all.filter((it) => owner === undefined || it.owner === owner);
  const key = (it) => (has('sorted_as_text') ? String(it.width) : it.width);
  if (sort === 'width') found.sort((a, b) => (key(a) > key(b)) - (key(a) < key(b)));
  const page = found.slice(offset, offset + limit).map(({ id, title, owner, width }) => ({ id, title, owner, width }));
  return { boards: page, total: (has('total_unfiltered') ? all : found).length };
}

serveStdio(() => {
  const server = new McpServer({ name: 'studio', version: '1.0.0' });
  const tool = (name, description, shape, run, annotations) =>
    server.registerTool(name, { description, inputSchema: z.object(shape), annotations }, (args) => ({
      content: [{ type: 'text', text: JSON.stringify(run(args)) }],
    }));
  const [board_id, text, reads] = [z.string(), z.string().min(1).max(2000), { readOnlyHint: true }];
  const width = z.number().int().min(1).max(5000).default(40);

  tool('create_board', 'Make a board.', { title: text, owner: text, width }, add);
  tool('get_board', 'One board, with its pins.', { board_id }, (it) => need(it.board_id), reads);
  const options = {
    owner: text.optional(),
    include_archived: z.boolean().default(false),
    sort: z.enum(['age', 'width']).default('age'),
    limit: z.number().int().min(1).max(500).default(50),
    offset: z.number().int().min(0).default(0),
  };
  tool('list_boards', 'The boards, a page at a time.', options, list, reads);
  tool('archive_board', 'Put a board away.', { board_id }, (it) => Object.assign(need(it.board_id), { archived: true }));
  tool('copy_board', 'Make a board like another.', { board_id }, (it) =>
    add(has('shallow_copy') ? need(it.board_id) : structuredClone(need(it.board_id))),
  );
  tool('delete_board', 'Delete a board.', { board_id }, (it) => {
    const { id, title } = need(it.board_id);
    for (const other of boards.values()) {
      if (has('deletes_namesakes') ? other.title === title : other.id === id) boards.delete(other.id);
    }
    return { deleted: id };
  });
  tool('add_pin', 'Pin a note to a board.', { board_id, note: text }, (it) => {
    const board = need(it.board_id);
    board.pins.push({ number: (board.pinned += 1), note: it.note });
    return board.pins.at(-1);
  });
  tool('remove_pin', 'Take a pin off a board.', { board_id, number: z.number().int() }, (it) => {
    const own = need(it.board_id);
    if (!own.pins.some((pin) => pin.number === it.number)) throw new Error('The board has no such pin.');
    for (const board of has('unscoped_pin') ? boards.values() : [own]) {
      board.pins = board.pins.filter((pin) => pin.number !== it.number);
    }
    return { removed: it.number };
  });
  const hang = (it) => {
    const at = wall.indexOf(need(it.board_id));
    if (at < 0) wall.push(need(it.board_id));
    else if (has('hang_toggles')) wall.splice(at, 1);
    return { hung: true };
  };
  tool('hang_board', 'Make sure that a board is on the wall.', { board_id }, hang, { idempotentHint: true });
  tool('show_wall', 'What hangs on the wall.', {}, () => wall.filter((it) => boards.has(it.id)).map((it) => it.title), reads);
  return server;
});
