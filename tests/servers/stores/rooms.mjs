// Meeting-room bookings. Every change is an event appended to a journal.   node rooms.mjs JOURNAL
// VARIANT switches on one bug. Calls wait their turn in one queue.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const JOURNAL = path.resolve(process.argv[2] ?? 'rooms.jsonl');
const rooms = new Map();
const bookings = new Map();
const byRoom = new Map(); // Room id to the ids of its bookings.

const EVENTS = {
  room_saved(room) {
    rooms.set(room.id, room);
    if (!byRoom.has(room.id)) byRoom.set(room.id, new Set());
  },
  room_removed({ id }) {
    rooms.delete(id);
    byRoom.delete(id);
  },
  booking_saved(booking) {
    const before = bookings.get(booking.id);
    if (before && VARIANT !== 'moved_in_both_rooms') byRoom.get(before.roomId)?.delete(booking.id);
    bookings.set(booking.id, booking);
    byRoom.get(booking.roomId)?.add(booking.id);
  },
  booking_cancelled({ id }) {
    for (const ids of byRoom.values()) ids.delete(id);
    bookings.delete(id);
  },
};
const REPLAYED = VARIANT === 'cancel_not_replayed' ? ['room_saved', 'room_removed', 'booking_saved'] : Object.keys(EVENTS);

await fs.mkdir(path.dirname(JOURNAL), { recursive: true });
await fs.appendFile(JOURNAL, '');
const journal = await fs.readFile(JOURNAL);
const whole = journal.lastIndexOf('\n') + 1;
if (whole < journal.length) await fs.truncate(JOURNAL, whole); // A write that a crash cut short.
for (const row of journal.toString('utf8', 0, whole).split('\n').filter(Boolean)) {
  const { type, data } = JSON.parse(row);
  if (REPLAYED.includes(type)) EVENTS[type](data);
}

async function commit(type, data) {
  await fs.appendFile(JOURNAL, `${JSON.stringify({ type, data })}\n`);
  EVENTS[type](data);
  return data;
}

let queue = Promise.resolve();
function inTurn(job) {
  const result = queue.then(job);
  queue = result.catch(() => {});
  return result;
}

class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const newId = (prefix) => `${prefix}_${randomBytes(6).toString('hex')}`;
function need(map, id, what) {
  if (!map.has(id)) throw new Refusal('NOT_FOUND', `No ${what} with id ${id}`);
  return map.get(id);
}
const bookingsIn = (roomId) => [...byRoom.get(roomId)].map((id) => bookings.get(id));

function checkName({ id, name }) {
  const other = [...rooms.values()].find((room) => room.id !== id && room.name.toLowerCase() === name.toLowerCase());
  if (other) throw new Refusal('NAME_TAKEN', `Room ${other.id} already has that name`);
}

function checkSlot({ id, roomId, date, startHour, hours }) {
  need(rooms, roomId, 'room');
  if (startHour + hours > 24) throw new Refusal('INVALID', 'A booking must end by midnight');
  const clash = bookingsIn(roomId)
    .find((b) => b.id !== id && b.date === date && b.startHour < startHour + hours && startHour < b.startHour + b.hours);
  if (clash) throw new Refusal('SLOT_TAKEN', `Overlaps booking ${clash.id}`);
}

const roomId = z.string().min(1).max(40).describe('Room id (rm_...)');
const bookingId = z.string().min(1).max(40).describe('Booking id (bk_...)');
const name = z.string().trim().min(1).max(80).describe('Trimmed; unique, ignoring case');
const seats = z.number().int().min(1).max(500);
const floor = z.number().int().min(0).max(99).describe('0 is the ground floor');
const hasScreen = z.boolean();
const notes = z.string().max(2000).describe('Directions or remarks; may be empty');
const date = z.iso.date().describe('YYYY-MM-DD');
const startHour = z.number().int().min(0).max(23).describe('Hour of the day at which it starts');
const hours = z.number().int().min(1).max(8).describe('Length in whole hours');
const subject = z.string().trim().min(1).max(200).describe('What the meeting is about; trimmed');
const READ = { readOnlyHint: true, openWorldHint: false };

function build() {
  const server = new McpServer({ name: 'roombook', version: '2.0.3' });
  const reply = (body) => ({ content: [{ type: 'text', text: JSON.stringify(body, null, 2) }] });
  const tool = (name, description, shape, run, annotations) => server.registerTool(
    name, { description, inputSchema: z.object(shape), annotations }, async (args) => {
      try {
        const unqueued = VARIANT === 'double_booking' && name === 'bookings.create';
        return reply({ ok: true, data: await (unqueued ? run(args) : inTurn(() => run(args))) });
      } catch (error) {
        const { code, message } = error instanceof Refusal ? error : { code: 'STORAGE', message: 'The journal could not be written' };
        return { ...reply({ ok: false, error: { code, message } }), isError: true };
      }
    });

  tool('rooms.create', 'Registers a meeting room.', {
    name, seats, floor: floor.default(0), hasScreen: hasScreen.default(false), notes: notes.default(''),
  }, (args) => {
    const room = { id: newId('rm'), ...args };
    checkName(room);
    return commit('room_saved', room);
  });

  tool('rooms.list', 'Returns all rooms, oldest first.', { minSeats: seats.optional().describe('Only rooms with at least this many seats') },
    ({ minSeats = 1 }) => [...rooms.values()].filter((room) => room.seats >= minSeats), READ);

  tool('rooms.patch', 'Sets the given fields of a room. Omitted fields are kept.', {
    roomId, name: name.optional(), seats: seats.optional(), floor: floor.optional(), hasScreen: hasScreen.optional(), notes: notes.optional(),
  }, ({ roomId, ...changes }) => {
    const room = { ...need(rooms, roomId, 'room') };
    for (const [key, value] of Object.entries(changes)) room[key] = VARIANT === 'falsy_patch_ignored' ? value || room[key] : value ?? room[key];
    checkName(room);
    return commit('room_saved', room);
  }, { idempotentHint: true });

  tool('rooms.remove', 'Removes a room. Refused while the room has bookings.', { roomId }, (args) => {
    need(rooms, args.roomId, 'room');
    if (bookingsIn(args.roomId).length) throw new Refusal('IN_USE', 'Cancel or move the bookings of this room first');
    return commit('room_removed', { id: args.roomId });
  }, { destructiveHint: true });

  tool('bookings.create', 'Books a room. Refused if it overlaps another booking of the same room or runs past midnight. Past dates are allowed.', {
    roomId, subject, date, startHour, hours: hours.default(1),
  }, (args) => {
    const booking = { id: newId('bk'), ...args, createdAt: new Date().toISOString() };
    checkSlot(booking);
    return commit('booking_saved', booking);
  });

  tool('bookings.get', 'Returns one booking.', { bookingId }, (args) => need(bookings, args.bookingId, 'booking'), READ);

  tool('bookings.list', 'Returns bookings, earliest first, optionally those of one room or one date.', {
    roomId: roomId.optional(), date: date.optional(),
  }, (args) => (args.roomId ? bookingsIn(need(rooms, args.roomId, 'room').id) : [...bookings.values()])
    .filter((b) => !args.date || b.date === args.date).sort((a, b) => a.date.localeCompare(b.date) || a.startHour - b.startHour), READ);

  tool('bookings.patch', 'Moves a booking to another room or time, or changes its subject. Omitted fields are kept. The new slot must be free.', {
    bookingId, roomId: roomId.optional(), subject: subject.optional(), date: date.optional(), startHour: startHour.optional(), hours: hours.optional(),
  }, ({ bookingId, ...changes }) => {
    const booking = { ...need(bookings, bookingId, 'booking'), ...changes };
    checkSlot(booking);
    return commit('booking_saved', booking);
  }, { idempotentHint: true });

  tool('bookings.cancel', 'Cancels a booking. It is removed permanently and its slot becomes free.', { bookingId },
    (args) => commit('booking_cancelled', { id: need(bookings, args.bookingId, 'booking').id }), { destructiveHint: true });

  return server;
}

serveStdio(build);
