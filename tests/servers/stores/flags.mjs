// Feature flags for local development. Held in memory only.
import { McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { z } from 'zod'

const is = name => process.env.VARIANT === name
const flags = new Map()
const resolved = new Map() // environment -> keys that are on

const Key = z.string().regex(/^[a-z][a-z0-9_.-]{0,63}$/)
const key = Key.describe('Flag key, such as checkout.new-cart')
const environment = z.enum(['dev', 'staging', 'prod']).describe('Environment')
const description = z.string().max(500).describe('What the flag is for')
const owner = z.string().max(100).describe('Team or person responsible')
const Flag = z.object({
  key: z.string(), description: z.string(), owner: z.string(), archived: z.boolean(),
  environments: z.object({ dev: z.boolean(), staging: z.boolean(), prod: z.boolean() })
})
const One = z.object({ flag: Flag })

const refuse = (code, message) => { throw new Error(`${code}: ${message}`) }
const must = k => flags.get(k) ?? refuse('NOT_FOUND', `flag ${k} does not exist`)
const live = k => must(k).archived ? refuse('ARCHIVED', `flag ${k} is archived`) : must(k)
const unused = k => flags.has(k) ? refuse('CONFLICT', `flag ${k} already exists`) : k
const sorted = () => [...flags.keys()].sort().map(k => flags.get(k))

const hints = (readOnlyHint, destructiveHint, idempotentHint) => ({ readOnlyHint, destructiveHint, idempotentHint, openWorldHint: false })
const query = hints(true, false, true)
const insert = hints(false, false, false)
const overwrite = hints(false, true, true)

serveStdio(() => {
  const server = new McpServer({ name: 'flagpole', version: '3.2.0' }, { instructions: 'Flags are held in memory and are gone after a restart.' })
  const def = (name, text, annotations, input, outputSchema, fn) =>
    server.registerTool(name, { description: text, annotations, inputSchema: z.object(input), outputSchema }, args => {
      try {
        const out = structuredClone(fn(args))
        return { structuredContent: out, content: [{ type: 'text', text: JSON.stringify(out) }] }
      } catch (err) {
        return { isError: true, content: [{ type: 'text', text: err.message }] }
      } finally {
        if (!annotations.readOnlyHint && !(is('stale_after_delete') && name === 'flags.delete')) resolved.clear()
      }
    })

  def('flags.create', 'Create a flag, off in every environment. Flags live in memory until the server stops.', insert,
    { key, description: description.default(''), owner: owner.default('') }, One, args => {
      flags.set(unused(args.key), { ...args, archived: false, environments: { dev: false, staging: false, prod: false } })
      return { flag: must(args.key) }
    })

  def('flags.get', 'Fetch a flag, archived or not.', query, { key }, One, args => ({ flag: must(args.key) }))

  def('flags.list', 'Page through flags in key order. totalCount is the number of flags that match, over all pages.', query, {
    owner: owner.optional().describe('Only flags with exactly this owner'),
    includeArchived: z.boolean().default(false).describe('Also list archived flags'),
    page: z.number().int().min(1).default(1).describe('Page number, from 1'),
    perPage: z.number().int().min(1).max(100).default(20).describe('Flags per page')
  }, z.object({ items: z.array(Flag), totalCount: z.number().int(), hasMore: z.boolean() }), args => {
    const match = sorted().filter(f => (args.includeArchived || !f.archived) && (args.owner === undefined || f.owner === args.owner))
    const end = args.page * args.perPage
    return { items: match.slice(end - args.perPage, end), totalCount: is('total_before_filter') ? flags.size : match.length, hasMore: end < match.length }
  })

  def('flags.patch', 'Change the description or owner of a flag that is not archived. Omitted fields are kept.', overwrite,
    { key, description: description.optional(), owner: owner.optional() }, One, args => ({ flag: Object.assign(live(args.key), args) }))

  def('flags.set', 'Turn one flag on or off in one environment. Archived flags are refused.', overwrite,
    { key, environment, enabled: z.boolean().describe('true for on, false for off') }, One, args => {
      live(args.key).environments[args.environment] = args.enabled
      return { flag: must(args.key) }
    })

  def('flags.setMany', 'Turn several flags on or off in one environment. Atomic: if any key is unknown or archived, nothing changes.', overwrite,
    { keys: z.array(Key).min(1).max(50).describe('Keys of the flags'), environment, enabled: z.boolean().describe('true for on, false for off') },
    z.object({ updated: z.array(z.string()) }), args => {
      const keys = [...new Set(args.keys)]
      if (!is('batch_half_applied')) keys.forEach(live)
      for (const k of keys) live(k).environments[args.environment] = args.enabled
      return { updated: keys }
    })

  def('flags.clone', 'Create a new, independent flag with the settings of another. The copy is never archived.', insert,
    { key: Key.describe('Key of the flag to copy'), newKey: Key.describe('Key for the copy; must be unused') }, One, args => {
      const source = is('clone_shares_state') ? must(args.key) : structuredClone(must(args.key))
      flags.set(unused(args.newKey), { ...source, key: args.newKey, archived: false })
      return { flag: must(args.newKey) }
    })

  def('flags.archive', 'Archive a flag. It keeps its settings but is frozen, hidden from the default list and never active.', hints(false, false, true),
    { key }, One, args => ({ flag: Object.assign(must(args.key), { archived: true }) }))

  def('flags.restore', 'Bring back an archived flag with the settings it had.', hints(false, false, true),
    { key }, One, args => ({ flag: Object.assign(must(args.key), { archived: false }) }))

  def('flags.delete', 'Delete a flag permanently.', hints(false, true, false), { key }, z.object({ deleted: z.string() }), args => {
    flags.delete(must(args.key).key)
    return { deleted: args.key }
  })

  def('env.active', 'Keys of the flags that are on right now in an environment, leaving out archived ones.', query,
    { environment }, z.object({ environment: z.string(), keys: z.array(z.string()) }), ({ environment: env }) => {
      if (!resolved.has(env)) resolved.set(env, sorted().filter(f => !f.archived && f.environments[env]).map(f => f.key))
      return { environment: env, keys: resolved.get(env) }
    })

  return server
})
