// linkbox: bookmarks as an append-only journal in ~/.linkbox, replayed at start-up.
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { randomBytes } from 'node:crypto'
import { McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { z } from 'zod'

const variant = process.env.VARIANT
const home = process.env.LINKBOX_HOME || path.join(os.homedir(), '.linkbox')
const journal = path.join(home, 'journal.jsonl')

const links = new Map()
const index = new Map()
const folders = new Set(['Inbox'])

const fold = s => s.toLowerCase().replaceAll('ς', 'σ')
const reindex = l => index.set(l.id, [l.url, l.title, l.note].map(fold))

const apply = {
  save ({ link }) { links.set(link.id, link); reindex(link) },
  edit ({ id, changes }) {
    Object.assign(links.get(id), changes)
    if (variant !== 'stale_index') reindex(links.get(id))
  },
  forget ({ id }) { links.delete(id); index.delete(id) },
  tag ({ id, tag }) { const l = links.get(id); l.tags = [...new Set([...l.tags, tag])].sort() },
  untag ({ id, tag }) { const l = links.get(id); l.tags = l.tags.filter(t => t !== tag) },
  mkdir ({ name }) { folders.add(name) },
  mvdir ({ name, to }) {
    folders.delete(name)
    folders.add(to)
    if (variant === 'rename_strands_links') return
    for (const l of links.values()) if (l.folder === name) l.folder = to
  }
}

if (fs.existsSync(journal)) {
  for (const row of fs.readFileSync(journal, 'utf8').split('\n').filter(Boolean)) {
    const event = JSON.parse(row)
    apply[event.op](event)
  }
}

function commit (op, fields) {
  fs.mkdirSync(home, { recursive: true })
  if (!(variant === 'untag_not_saved' && op === 'untag')) fs.appendFileSync(journal, JSON.stringify({ op, ...fields }) + '\n')
  apply[op](fields)
}

const fail = message => { throw new Error(message) }
const link = id => links.get(id) ?? fail(`unknown bookmark: ${id}`)
const folder = name => folders.has(name) ? name : fail(`unknown folder: ${name}`)
const unused = name => folders.has(name) ? fail(`folder exists: ${name}`) : name
const cleanTag = t => t.trim().toLowerCase() || fail('blank tag')

const id = z.string().describe('bookmark id (bm_…)')
const tag = z.string().min(1).max(50).describe('tag; trimmed and lower-cased')
const title = z.string().min(1).max(300).describe('page title')
const note = z.string().max(2000).describe('your own note on the page')
const folderName = z.string().min(1).max(80)

serveStdio(() => {
  const s = new McpServer({ name: 'linkbox', version: '3.0.0' })
  const def = (name, description, shape, fn, annotations) =>
    s.registerTool(name, { description, inputSchema: z.object(shape), annotations }, args => {
      try {
        const out = fn(args)
        return { content: [{ type: 'text', text: typeof out === 'string' ? out : JSON.stringify(out) }] }
      } catch (err) {
        return { content: [{ type: 'text', text: `Error: ${err.message}` }], isError: true }
      }
    })
  const ro = { readOnlyHint: true }

  def('save-bookmark', 'Save a link. The page is never fetched. The same URL may be saved more than once.', {
    url: z.url().max(2000).describe('address of the page, e.g. https://example.com/a'),
    title,
    note: note.optional(),
    folder: folderName.optional().describe('an existing folder; Inbox if omitted'),
    starred: z.boolean().optional().describe('mark as a favourite; false if omitted')
  }, a => {
    const l = { id: 'bm_' + randomBytes(6).toString('hex'), url: a.url, title: a.title, note: a.note ?? '', folder: folder(a.folder ?? 'Inbox'), starred: a.starred ?? false, tags: [], added: Date.now() }
    commit('save', { link: l })
    return l
  })

  def('show-bookmark', 'One bookmark by id.', { id }, a => link(a.id), ro)

  def('browse-bookmarks', 'Bookmarks matching all the given filters, newest first.', {
    folder: folderName.optional().describe('only this folder'),
    tag: tag.optional().describe('only bookmarks with this tag'),
    starred: z.boolean().optional().describe('true: only starred ones; false: only unstarred ones')
  }, a => {
    let all = [...links.values()].reverse()
    if (a.folder !== undefined) { folder(a.folder); all = all.filter(l => l.folder === a.folder) }
    if (a.tag !== undefined) { const t = cleanTag(a.tag); all = all.filter(l => l.tags.includes(t)) }
    if (variant === 'false_filter_ignored' ? a.starred : a.starred !== undefined) all = all.filter(l => l.starred === a.starred)
    return all
  }, ro)

  def('search-bookmarks', 'Bookmarks whose URL, title or note contains the text, ignoring case.', {
    q: z.string().min(1).describe('literal text to find')
  }, a => [...index].filter(([, texts]) => texts.some(t => t.includes(fold(a.q)))).map(([k]) => links.get(k)), ro)

  def('edit-bookmark', 'Change a bookmark. Omitted fields are kept.', {
    id,
    title: title.optional(),
    note: note.optional(),
    folder: folderName.optional().describe('move it to this existing folder'),
    starred: z.boolean().optional().describe('star or unstar it')
  }, ({ id, ...changes }) => {
    link(id)
    if (changes.folder !== undefined) folder(changes.folder)
    commit('edit', { id, changes })
    return link(id)
  })

  def('forget-bookmark', 'Delete a bookmark.', { id }, a => {
    commit('forget', { id: link(a.id).id })
    return `Forgot ${a.id}`
  }, { destructiveHint: true })

  for (const [op, description] of [['tag', 'Add a tag; does nothing if already there.'], ['untag', 'Remove a tag; does nothing if absent.']]) {
    def(`${op}-bookmark`, description, { id, tag }, a => {
      const t = cleanTag(a.tag)
      if (link(a.id).tags.includes(t) !== (op === 'tag')) commit(op, { id: a.id, tag: t })
      return link(a.id)
    }, { idempotentHint: true })
  }

  def('new-folder', 'Create a folder. Names are unique and case-sensitive; folders do not nest.', {
    name: folderName.describe('name of the new folder')
  }, a => {
    commit('mkdir', { name: unused(a.name) })
    return `Created folder ${a.name}`
  })

  def('rename-folder', 'Rename a folder; its bookmarks stay in it. Inbox cannot be renamed.', {
    name: folderName.describe('current name'),
    newName: folderName.describe('new name, not yet in use')
  }, a => {
    if (a.name === 'Inbox') fail('Inbox cannot be renamed')
    commit('mvdir', { name: folder(a.name), to: unused(a.newName) })
    return `Renamed ${a.name} to ${a.newName}`
  })

  def('list-folders', 'All folders, with how many bookmarks each holds.', {}, () =>
    [...folders].sort().map(name => ({ name, bookmarks: [...links.values()].filter(l => l.folder === name).length })), ro)

  return s
})
