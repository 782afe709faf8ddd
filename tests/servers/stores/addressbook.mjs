// Address book with contacts and groups, kept in addressbook.json in the current folder.
// VARIANT switches on one bug.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = 'addressbook.json';

class Refusal extends Error {}

async function readBook() {
  try {
    return JSON.parse(await fs.readFile(FILE, 'utf8'));
  } catch (error) {
    if (error.code === 'ENOENT') return { contacts: [], groups: [], byEmail: {} };
    throw error;
  }
}

async function commit(change) {
  const book = await readBook();
  const result = change(book);
  const draft = `${FILE}.${randomUUID()}.tmp`;
  await fs.writeFile(draft, JSON.stringify(book, null, 1));
  await fs.rename(draft, FILE);
  return result;
}

// Changes take turns. One that throws writes nothing.
let queue = Promise.resolve();
function mutate(change) {
  const done = queue.then(() => commit(change));
  queue = done.catch(() => {});
  return done;
}

function pick(records, id, noun) {
  const record = records.find((r) => r.id === id);
  if (!record) throw new Refusal(`No ${noun} has the id ${id}`);
  return record;
}

function checkEmailFree(book, email, ownId) {
  const owner = book.byEmail[email.toLowerCase()];
  if (owner && owner !== ownId) throw new Refusal(`Contact ${owner} already has that email address`);
}

const contactView = (book, contact) => ({
  ...contact,
  groups: book.groups.filter((g) => g.memberIds.includes(contact.id)).map(({ id, name }) => ({ id, name })),
});
const groupView = (group) => ({ ...group, memberCount: group.memberIds.length });

const contactId = z.uuid().describe('Id of the contact');
const groupId = z.uuid().describe('Id of the group');
const fields = {
  fullName: z.string().trim().min(1).max(120).describe('Full name; surrounding spaces are trimmed'),
  email: z.email().max(200).describe('Email address; no two contacts may share one, whatever the case'),
  company: z.string().max(120).describe('Where the person works; empty for none'),
  notes: z.string().max(2000).describe('Free text; empty for none'),
  favorite: z.boolean().describe('Whether the contact is a favorite'),
};

function build() {
  const server = new McpServer({ name: 'addressbook', version: '2.1.0' });
  const tool = (name, description, shape, annotations, run) => server.registerTool(
    name, { description, inputSchema: z.object(shape), annotations: { openWorldHint: false, ...annotations } },
    async (args) => {
      try {
        return { content: [{ type: 'text', text: JSON.stringify(await run(args), null, 2) }] };
      } catch (error) {
        if (!(error instanceof Refusal)) console.error(error);
        const message = error instanceof Refusal ? error.message : 'The address book could not be read or written';
        return { content: [{ type: 'text', text: JSON.stringify({ error: message }) }], isError: true };
      }
    });

  tool('createContact', 'Add a person to the address book and return the new contact.', {
    fullName: fields.fullName, email: fields.email.optional(), company: fields.company.default(''),
    notes: fields.notes.default(''), favorite: fields.favorite.default(false),
  }, { destructiveHint: false }, ({ fullName, email = null, company, notes, favorite }) => mutate((book) => {
    const contact = { id: randomUUID(), fullName, email, company, notes, favorite, createdAt: new Date().toISOString() };
    if (email) {
      checkEmailFree(book, email);
      book.byEmail[email.toLowerCase()] = contact.id;
    }
    book.contacts.push(contact);
    return contactView(book, contact);
  }));

  tool('getContact', 'Return one contact, with the groups it belongs to.', { contactId }, { readOnlyHint: true }, async (args) => {
    const book = await readBook();
    return contactView(book, pick(book.contacts, args.contactId, 'contact'));
  });

  tool('listContacts', 'List contacts by name. With no filter, all of them are returned.', {
    email: z.email().optional().describe('Only the contact with this email address, in any case'),
    favorite: z.boolean().optional().describe('Only favorites (true) or only the others (false)'),
  }, { readOnlyHint: true }, async ({ email, favorite }) => {
    const book = await readBook();
    const contacts = book.contacts
      .filter((c) => email === undefined || c.id === book.byEmail[email.toLowerCase()])
      .filter((c) => favorite === undefined || c.favorite === favorite)
      .sort((a, b) => a.fullName.localeCompare(b.fullName));
    return { count: contacts.length, contacts };
  });

  tool('updateContact', 'Change the given fields of a contact and keep the rest. An empty string clears company or notes.', {
    contactId, ...Object.fromEntries(Object.entries(fields).map(([key, schema]) => [key, schema.optional()])),
  }, { idempotentHint: true }, (args) => mutate((book) => {
    const contact = pick(book.contacts, args.contactId, 'contact');
    if (args.email) {
      checkEmailFree(book, args.email, contact.id);
      if (VARIANT !== 'email_index_stale') {
        if (contact.email) delete book.byEmail[contact.email.toLowerCase()];
        book.byEmail[args.email.toLowerCase()] = contact.id;
      }
    }
    for (const key of Object.keys(fields)) {
      contact[key] = VARIANT === 'falsy_update_skipped' ? args[key] || contact[key] : args[key] ?? contact[key];
    }
    return contactView(book, contact);
  }));

  tool('deleteContact', 'Delete a contact for good and take it out of every group.', { contactId }, { destructiveHint: true },
    (args) => mutate((book) => {
      const contact = pick(book.contacts, args.contactId, 'contact');
      book.contacts = book.contacts.filter((c) => c !== contact);
      book.byEmail = Object.fromEntries(Object.entries(book.byEmail).filter(([, id]) => id !== contact.id));
      if (VARIANT !== 'deleted_stays_in_group') {
        for (const group of book.groups) group.memberIds = group.memberIds.filter((id) => id !== contact.id);
      }
      return { deleted: contact.id };
    }));

  tool('createGroup', 'Create an empty group of contacts, such as Family.', {
    name: z.string().trim().min(1).max(80).describe('Name of the group; trimmed, and unique whatever the case'),
  }, { destructiveHint: false }, ({ name }) => (VARIANT === 'group_create_races' ? commit : mutate)((book) => {
    if (book.groups.some((g) => g.name.toLowerCase() === name.toLowerCase())) throw new Refusal('A group of that name already exists');
    const group = { id: randomUUID(), name, memberIds: [] };
    book.groups.push(group);
    return groupView(group);
  }));

  tool('listGroups', 'List all groups, oldest first, with the ids of their members.', {}, { readOnlyHint: true },
    async () => ({ groups: (await readBook()).groups.map(groupView) }));

  tool('addToGroup', 'Put a contact in a group. Nothing changes if it is already a member.', { groupId, contactId },
    { idempotentHint: true, destructiveHint: false }, (args) => mutate((book) => {
      const group = pick(book.groups, args.groupId, 'group');
      const { id } = pick(book.contacts, args.contactId, 'contact');
      if (!group.memberIds.includes(id)) group.memberIds.push(id);
      return groupView(group);
    }));

  tool('removeFromGroup', 'Take a contact out of a group. The contact stays in the address book.', { groupId, contactId }, {},
    (args) => mutate((book) => {
      const group = pick(book.groups, args.groupId, 'group');
      if (!group.memberIds.includes(args.contactId)) throw new Refusal('That contact is not a member of the group');
      group.memberIds = group.memberIds.filter((id) => id !== args.contactId);
      return groupView(group);
    }));

  tool('deleteGroup', 'Delete a group. Its members stay in the address book.', { groupId }, { destructiveHint: true },
    (args) => mutate((book) => {
      const group = pick(book.groups, args.groupId, 'group');
      book.groups = book.groups.filter((g) => g !== group);
      return { deleted: group.id };
    }));

  return server;
}

serveStdio(build);
