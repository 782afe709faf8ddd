// Songs and playlists, kept as a journal of events in ~/.mixtape/journal.jsonl.
// VARIANT switches on one bug. Handlers are synchronous, so calls never interleave.
import { randomInt } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const JOURNAL = path.join(os.homedir(), '.mixtape', 'journal.jsonl');
const songs = new Map();
const playlists = new Map();
let applied = 0;

const reducers = {
  songSaved: ({ id, title, artist, seconds }) => songs.set(id, { id, title, artist, seconds }),
  songForgotten({ id }) {
    songs.delete(id);
    if (VARIANT === 'dangling_song') return;
    for (const list of playlists.values()) if (list.songs.includes(id)) list.songs.splice(list.songs.indexOf(id), 1);
  },
  playlistStarted: ({ id, name }) => playlists.set(id, { id, name, songs: [] }),
  playlistCopied({ id, name, from }) {
    const source = playlists.get(from);
    playlists.set(id, VARIANT === 'copy_shares_songs' ? { ...source, id, name } : { id, name, songs: [...source.songs] });
  },
  playlistTrashed: ({ id }) => playlists.delete(id),
  queued: ({ playlist, song, at }) => playlists.get(playlist).songs.splice(at, 0, song),
  dropped({ playlist, song }) {
    const list = playlists.get(playlist).songs;
    list.splice(list.indexOf(song), 1);
  },
};

// Applies whatever the journal holds that this process has not seen.
function catchUp() {
  if (!fs.existsSync(JOURNAL)) return;
  const lines = fs.readFileSync(JOURNAL, 'utf8').split('\n').slice(0, -1);
  while (applied < lines.length) {
    const event = JSON.parse(lines[applied++]);
    reducers[event.type]?.(event);
  }
}

function record(type, fields) {
  fs.mkdirSync(path.dirname(JOURNAL), { recursive: true });
  fs.appendFileSync(JOURNAL, `${JSON.stringify({ type, ...fields })}\n`);
  catchUp();
}

const newId = (prefix) => prefix + Array.from({ length: 8 }, () => randomInt(36).toString(36)).join('');
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
const plural = (count, word) => `${count} ${word}${count === 1 ? '' : 's'}`;
const songLine = (id) => {
  const song = songs.get(id);
  return `"${song?.title}" by ${song?.artist}, ${clock(song?.seconds ?? 0)} [${id}]`;
};
const listLine = (list) => `"${list.name}" [${list.id}], ${plural(list.songs.length, 'song')}`;

function need(map, id, what, hint) {
  if (!map.has(id)) throw new Error(`I don't know a ${what} with the id ${id}. Try ${hint}.`);
  return map.get(id);
}
const needSong = (id) => need(songs, id, 'song', 'browse-songs');
const needList = (id) => need(playlists, id, 'playlist', 'browse-playlists');

const line = (about) => z.string().min(1).max(200).regex(/^[^\r\n]*$/)
  .refine((value) => value.isWellFormed() && value.trim() !== '', 'Must be valid Unicode and not blank').describe(`${about}, on one line`);
const song = z.string().min(1).max(40).describe('Id of a song, as shown in square brackets');
const playlist = z.string().min(1).max(40).describe('Id of a playlist, as shown in square brackets');

function build() {
  const server = new McpServer({ name: 'mixtape', version: '0.4.1' });
  const tool = (name, description, shape, run, annotations) => server.registerTool(
    name, { description, inputSchema: z.object(shape), annotations },
    (args) => {
      try {
        catchUp();
        return { content: [{ type: 'text', text: run(args) }] };
      } catch (error) {
        return { content: [{ type: 'text', text: error.message }], isError: true };
      }
    });

  tool('save-song', 'Save a new song to the collection. Saving the same title again makes a second song.', {
    title: line('Title of the song'), artist: line('Who performs it'),
    seconds: z.number().int().min(1).max(7200).describe('Length in seconds'),
  }, (args) => {
    const id = newId('s');
    record('songSaved', { id, ...args });
    return `Saved ${songLine(id)}.`;
  });

  tool('browse-songs', 'Show the songs in the collection, in the order they were saved.', {
    artist: line('Only songs whose artist is exactly this, in any case').optional(),
  }, ({ artist }) => {
    const found = [...songs.values()].filter((each) => !artist || each.artist.toLowerCase() === artist.toLowerCase());
    return found.length ? [`${plural(found.length, 'song')}:`, ...found.map((each) => `* ${songLine(each.id)}`)].join('\n') : 'No songs to show.';
  }, { readOnlyHint: true });

  tool('forget-song', 'Delete a song from the collection and from every playlist that has it.', { song }, (args) => {
    const { title } = needSong(args.song);
    record('songForgotten', { id: args.song });
    return `"${title}" is gone from the collection and from all playlists.`;
  }, { destructiveHint: true });

  tool('start-playlist', 'Start a new, empty playlist. Names may repeat.', { name: line('Name of the playlist') }, ({ name }) => {
    const id = newId('p');
    record('playlistStarted', { id, name });
    return `Started ${listLine(playlists.get(id))}.`;
  });

  tool('copy-playlist', 'Make a separate playlist that starts with the same songs as another.', { playlist, name: line('Name of the copy') }, (args) => {
    const id = newId('p');
    record('playlistCopied', { id, name: args.name, from: needList(args.playlist).id });
    return `The copy is ${listLine(playlists.get(id))}.`;
  });

  tool('browse-playlists', 'Show every playlist with its number of songs, oldest first.', {},
    () => [...playlists.values()].map((list) => `* ${listLine(list)}`).join('\n') || 'No playlists yet.', { readOnlyHint: true });

  tool('show-playlist', 'Show one playlist with its songs in playing order.', { playlist }, (args) => {
    const list = needList(args.playlist);
    return [listLine(list), ...list.songs.map((id, index) => `${index + 1}. ${songLine(id)}`)].join('\n');
  }, { readOnlyHint: true });

  tool('queue-song', 'Put a song on a playlist. A song can be on a playlist only once.', {
    playlist, song, position: z.number().int().min(1).optional().describe('Place in the playlist, from 1. Left out, or past the end, the song goes last'),
  }, (args) => {
    const [list, { id, title }] = [needList(args.playlist), needSong(args.song)];
    if (list.songs.includes(id)) throw new Error(`"${title}" is already on "${list.name}".`);
    const at = Math.min((args.position ?? Infinity) - 1, list.songs.length);
    record('queued', { playlist: list.id, song: id, at });
    return `"${title}" is now number ${at + 1} on "${list.name}".`;
  });

  tool('drop-song', 'Take a song off one playlist. It stays in the collection. A song that is not on the playlist is refused.', { playlist, song }, (args) => {
    const [list, { id, title }] = [needList(args.playlist), needSong(args.song)];
    if (VARIANT !== 'drop_absent_takes_last' && !list.songs.includes(id)) throw new Error(`"${title}" is not on "${list.name}".`);
    record('dropped', { playlist: list.id, song: id });
    return `Took "${title}" off "${list.name}".`;
  });

  tool('trash-playlist', 'Delete a playlist for good. Its songs stay in the collection.', { playlist }, (args) => {
    const { id, name } = needList(args.playlist);
    if (VARIANT === 'trashed_returns') {
      playlists.delete(id);
      record('playlistDeleted', { id });
    } else {
      record('playlistTrashed', { id });
    }
    return `Deleted the playlist "${name}".`;
  }, { destructiveHint: true });

  return server;
}

serveStdio(build);
