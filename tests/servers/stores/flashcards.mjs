// Flashcards in decks, kept in $FLASHCARDS_HOME or ~/.flashcards. Answers are Markdown tables.
// VARIANT switches on one bug. Each call reads and writes the file synchronously.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = path.join(process.env.FLASHCARDS_HOME ?? path.join(os.homedir(), '.flashcards'), 'collection.json');

const read = () => (fs.existsSync(FILE) ? JSON.parse(fs.readFileSync(FILE, 'utf8')) : { lastDeck: 0, lastCard: 0, decks: [], cards: [] });
function write(db) {
  fs.mkdirSync(path.dirname(FILE), { recursive: true });
  fs.writeFileSync(`${FILE}.${process.pid}`, JSON.stringify(db));
  fs.renameSync(`${FILE}.${process.pid}`, FILE);
}

const cell = (value) => String(value).replaceAll('|', '\\|');
const table = (head, rows) => [head, head.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');
const deckTable = (decks) => table(['Deck', 'Name', 'Cards'], decks.map((d) => [d.id, d.name, d.size]));
const cardTable = (cards) => table(['Card', 'Deck', 'Front', 'Back', 'Reviews', 'Correct'],
  cards.map((c) => [c.id, c.deck, c.front, c.back, c.reviews, c.correct]));

function pick(list, id, what) {
  const found = list.find((each) => each.id === id);
  if (!found) throw new Error(`${what} ${id} does not exist.`);
  return found;
}

function checkFront(db, deck, front, except) {
  if (db.cards.some((c) => c.deck === deck && c.front === front && c !== except)) {
    throw new Error(`Deck ${deck} already has a card with the front "${front}".`);
  }
}

const words = (max) => z.string().trim().min(1).max(max).regex(/^[^\r\n]*$/);
const deck = z.number().int().min(1).describe('Deck number');
const card = z.number().int().min(1).describe('Card number');
const front = words(300).describe('The question: one line, trimmed, unique within its deck');
const back = words(1000).describe('The answer: one line, trimmed');

function build() {
  const server = new McpServer({ name: 'flashcards', version: '0.3.0' },
    { instructions: 'Answers are Markdown tables, in which a | inside a cell is written \\|.' });
  const tool = (name, description, shape, run) => server.registerTool(name, { description, inputSchema: z.object(shape) }, (args) => {
    try {
      return { content: [{ type: 'text', text: run(read(), args) }] };
    } catch (error) {
      return { content: [{ type: 'text', text: `Error: ${error.code ? 'the collection cannot be accessed.' : error.message}` }], isError: true };
    }
  });

  tool('new-deck', 'Start an empty deck', { name: words(100).describe('One line, trimmed; need not be unique') }, (db, { name }) => {
    const made = { id: ++db.lastDeck, name, size: 0 };
    db.decks.push(made);
    write(db);
    return deckTable([made]);
  });

  tool('decks', 'Show all decks and how many cards each holds', {}, (db) => (db.decks.length ? deckTable(db.decks) : 'No decks yet.'));

  tool('drop-deck', 'Delete a deck together with all its cards', { deck }, (db, args) => {
    const gone = pick(db.decks, args.deck, 'Deck');
    db.decks = db.decks.filter((d) => d !== gone);
    db.cards = db.cards.filter((c) => c.deck !== gone.id);
    write(db);
    return `Dropped deck ${gone.id} and its cards.`;
  });

  tool('new-cards', 'Add one or more cards to a deck. If any card is refused, none is added', {
    deck, cards: z.array(z.object({ front, back })).min(1).max(50),
  }, (db, args) => {
    const into = pick(db.decks, args.deck, 'Deck');
    const made = args.cards.map((sides) => {
      checkFront(db, into.id, sides.front);
      const id = VARIANT === 'number_from_length' ? db.cards.length + 1 : ++db.lastCard;
      db.cards.push({ id, deck: into.id, ...sides, reviews: 0, correct: 0 });
      into.size++;
      if (VARIANT === 'batch_half_saved') write(db);
      return db.cards.at(-1);
    });
    write(db);
    return cardTable(made);
  });

  tool('cards', 'Show cards in the order they were added, from one deck or from all', {
    deck: deck.optional(), match: words(300).optional().describe('Only cards with this text on either side, in any case'),
  }, (db, args) => {
    if (args.deck) pick(db.decks, args.deck, 'Deck');
    const part = (args.match ?? '').toLowerCase();
    const found = db.cards.filter((c) => (!args.deck || c.deck === args.deck) && [c.front, c.back].some((side) => side.toLowerCase().includes(part)));
    return found.length ? cardTable(found) : 'No cards.';
  });

  tool('reword-card', 'Change the front or the back of a card, or both. Its review counts stay', {
    card, front: front.optional(), back: back.optional(),
  }, (db, { card, ...sides }) => {
    const found = pick(db.cards, card, 'Card');
    if (sides.front) checkFront(db, found.deck, sides.front, found);
    Object.assign(found, sides);
    write(db);
    return cardTable([found]);
  });

  tool('move-card', 'Move a card to another deck. It keeps its number and review counts', { card, deck }, (db, args) => {
    const found = pick(db.cards, args.card, 'Card');
    const to = pick(db.decks, args.deck, 'Deck');
    checkFront(db, to.id, found.front, found);
    if (VARIANT !== 'size_stale_after_move') {
      pick(db.decks, found.deck, 'Deck').size--;
      to.size++;
    }
    found.deck = to.id;
    write(db);
    return cardTable([found]);
  });

  tool('grade-card', 'Count one more review of a card', { card, correct: z.boolean().describe('Whether the learner knew the answer') }, (db, args) => {
    const found = pick(db.cards, args.card, 'Card');
    found.reviews++;
    if (args.correct) found.correct++;
    write(db);
    return cardTable([found]);
  });

  tool('drop-card', 'Delete one card', { card }, (db, args) => {
    const at = db.cards.findIndex((c) => c.id === args.card);
    if (VARIANT === 'unknown_drops_last' ? !db.cards.length : at < 0) throw new Error(`Card ${args.card} does not exist.`);
    const [gone] = db.cards.splice(at, 1);
    pick(db.decks, gone.deck, 'Deck').size--;
    write(db);
    return `Dropped card ${args.card}.`;
  });

  return server;
}

serveStdio(build);
