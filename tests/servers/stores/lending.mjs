// A small lending library: books, members and who has what. Data is in ./lending.json.
// VARIANT switches on one bug. Handlers are synchronous, so calls never interleave.
import fs from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = 'lending.json';

let db = { counters: { books: 0, members: 0 }, books: [], members: [] };
let onDisk = null;
let searchText = new Map();

const indexBook = (book) => searchText.set(book.bookId, [book.title.toLowerCase(), book.author.toLowerCase()]);

// Picks the file up at the start, and again if something else has changed it.
function refresh() {
  const text = fs.existsSync(FILE) ? fs.readFileSync(FILE, 'utf8') : null;
  if (text === null || text === onDisk) return;
  db = JSON.parse(text);
  onDisk = text;
  searchText = new Map();
  db.books.forEach(indexBook);
}

function save() {
  const text = JSON.stringify(db, null, 1);
  fs.writeFileSync(`${FILE}.${process.pid}`, text);
  fs.renameSync(`${FILE}.${process.pid}`, FILE);
  onDisk = text;
}

function nextId(table, prefix) {
  const number = VARIANT === 'id_from_length' && table === 'books' ? db.books.length + 1 : ++db.counters[table];
  return `${prefix}-${String(number).padStart(4, '0')}`;
}

function bookOf(bookId) {
  const book = db.books.find((each) => each.bookId === bookId);
  if (!book) throw new Error(`Book ${bookId} is not in the catalogue. searchBooks lists the books.`);
  return book;
}

function memberOf(memberId) {
  const member = db.members.find((each) => each.memberId === memberId);
  if (!member) throw new Error(`Member ${memberId} is not registered. listMembers lists the members.`);
  return member;
}

function requireFreeNumber(cardNumber, owner) {
  const other = db.members.find((each) => each !== owner && each.cardNumber === cardNumber);
  if (other) throw new Error(`Card number ${cardNumber} already belongs to member ${other.memberId}.`);
}

const withLoans = (member) => ({ ...member, borrowed: db.books.filter((book) => book.lentTo === member.memberId).map((book) => book.bookId) });

const text = (max) => z.string().trim().min(1).max(max).refine((value) => value.isWellFormed(), 'Must be valid Unicode');
const bookId = z.string().regex(/^B-\d{4,9}$/).describe('Id of a book, such as B-0007');
const memberId = z.string().regex(/^M-\d{4,9}$/).describe('Id of a member, such as M-0003');
const title = text(300).describe('Title of the book; trimmed');
const author = text(200).describe('Name of the author; trimmed');
const year = z.number().int().min(1400).max(2100).describe('Year of publication');
const fullName = text(200).describe("The member's name; trimmed");
const cardNumber = text(60).describe('What is printed on the library card; trimmed. No two members may have the same');

function build() {
  const server = new McpServer({ name: 'little-library', version: '1.3.0' });
  const tool = (name, description, shape, annotations, run) => server.registerTool(
    name, { description, inputSchema: z.object(shape), annotations: { openWorldHint: false, ...annotations } },
    (args) => {
      try {
        refresh();
        return { content: [{ type: 'text', text: JSON.stringify(run(args), null, 2) }] };
      } catch (error) {
        return { content: [{ type: 'text', text: JSON.stringify({ error: error.message }) }], isError: true };
      }
    });

  tool('addBook', 'Add one copy of a book to the catalogue. Every copy gets an id of its own, so titles may repeat.',
    { title, author, year: year.optional() }, { destructiveHint: false }, (args) => {
      const book = { bookId: nextId('books', 'B'), title: args.title, author: args.author, year: args.year ?? null, lentTo: null };
      db.books.push(book);
      indexBook(book);
      save();
      return { book };
    });

  tool('getBook', 'Get one book. lentTo is the id of the member who has it, or null when it is on the shelf.',
    { bookId }, { readOnlyHint: true }, (args) => ({ book: bookOf(args.bookId) }));

  tool('editBook', 'Correct the title, author or year of a book. Fields left out stay as they are.',
    { bookId, title: title.optional(), author: author.optional(), year: year.optional() }, { idempotentHint: true }, (args) => {
      const book = Object.assign(bookOf(args.bookId), args);
      if (VARIANT !== 'search_index_stale') indexBook(book);
      save();
      return { book };
    });

  tool('withdrawBook', 'Remove a book from the catalogue for good. A book that is on loan must be returned first.',
    { bookId }, { destructiveHint: true }, (args) => {
      const book = bookOf(args.bookId);
      if (book.lentTo) throw new Error(`${book.bookId} is on loan to ${book.lentTo}. Call returnBook first.`);
      db.books.splice(db.books.indexOf(book), 1);
      save();
      return { withdrawn: book.bookId };
    });

  tool('searchBooks', 'Find the books whose title or author contains some text, in any case, oldest entry first. Without text it lists every book.', {
    text: text(300).optional().describe('Literal text to look for; trimmed'),
    onShelfOnly: z.boolean().default(false).describe('Leave out the books that are on loan'),
  }, { readOnlyHint: true }, (args) => {
    const needle = args.text?.toLowerCase() ?? '';
    const books = db.books.filter((book) => searchText.get(book.bookId).some((field) => field.includes(needle)) && !(args.onShelfOnly && book.lentTo));
    return { count: books.length, books };
  });

  tool('registerMember', 'Register a new member. A card number that is already in use is refused.',
    { fullName, cardNumber }, { destructiveHint: false }, (args) => {
      requireFreeNumber(args.cardNumber);
      const member = { memberId: nextId('members', 'M'), ...args };
      db.members.push(member);
      save();
      return { member: withLoans(member) };
    });

  tool('editMember', "Change a member's name or card number. Fields left out stay as they are. Card numbers must stay unique.",
    { memberId, fullName: fullName.optional(), cardNumber: cardNumber.optional() }, { idempotentHint: true }, (args) => {
      const member = memberOf(args.memberId);
      if (args.cardNumber !== undefined && VARIANT !== 'edit_skips_unique') requireFreeNumber(args.cardNumber, member);
      Object.assign(member, args);
      save();
      return { member: withLoans(member) };
    });

  tool('listMembers', 'List all members in order of registration, each with the ids of the books they have.',
    {}, { readOnlyHint: true }, () => ({ count: db.members.length, members: db.members.map(withLoans) }));

  tool('lendBook', 'Lend a book to a member. A book that is already on loan is refused.',
    { bookId, memberId }, { destructiveHint: false }, (args) => {
      const [book, member] = [bookOf(args.bookId), memberOf(args.memberId)];
      if (book.lentTo) throw new Error(`${book.bookId} is already on loan to ${book.lentTo}.`);
      book.lentTo = member.memberId;
      save();
      return { book };
    });

  tool('returnBook', 'Put a lent book back on the shelf. A book that is not on loan is refused.', { bookId }, {}, (args) => {
    const book = bookOf(args.bookId);
    if (!book.lentTo) throw new Error(`${book.bookId} is not on loan.`);
    book.lentTo = null;
    if (VARIANT !== 'return_not_saved') save();
    return { book };
  });

  return server;
}

serveStdio(build);
