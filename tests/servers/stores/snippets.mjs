// snipbox: one file for each snippet (a JSON header line, a --- line, then the code).
import { promises as fs } from 'node:fs';
import path from 'node:path';
import { randomUUID } from 'node:crypto';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const on = (name) => process.env.VARIANT === name;
const ROOT = path.resolve(process.env.SNIPBOX_DIR ?? 'snipbox');
const RULE = '\n---\n';
await fs.mkdir(ROOT, { recursive: true });

const fileOf = (slug) => path.join(ROOT, `${slug}.snip`);
const slugs = async () => (await fs.readdir(ROOT)).filter((n) => n.endsWith('.snip')).map((n) => n.slice(0, -5)).sort();

async function read(slug) {
    const raw = await fs.readFile(fileOf(slug), 'utf8').catch((err) => {
        throw err.code === 'ENOENT' ? new Error(`no such snippet: ${slug}`) : err;
    });
    const [head, ...rest] = raw.split(RULE);
    return { slug, ...JSON.parse(head), code: rest.join(RULE) };
}

async function write({ slug, code, ...head }) {
    if (!code.isWellFormed()) throw new Error('code is not valid Unicode');
    const tmp = path.join(ROOT, `.${randomUUID()}`);
    await fs.writeFile(tmp, JSON.stringify(head) + RULE + code, on('latin1_write') ? 'latin1' : 'utf8');
    await fs.rename(tmp, fileOf(slug));
}

async function mustBeFree(slug) {
    if ((await slugs()).includes(slug)) throw new Error(`snippet already exists: ${slug}`);
}

async function readAll() {
    const all = [];
    for (const slug of await slugs()) all.push(await read(slug));
    return all;
}

let index = null; // what snip_grep looks through; built when first needed
let tail = Promise.resolve();
function inTurn(job) {
    const result = tail.then(job);
    tail = result.catch(() => {});
    return result;
}

function render({ slug, lang, about, code }) {
    const fence = '`'.repeat((code.match(/`+/g) ?? []).reduce((n, run) => Math.max(n, run.length + 1), 3));
    return `## ${slug}\n\n**Language:** ${lang}\n${about ? `**About:** ${about}\n` : ''}\n${fence}${lang}\n${code}\n${fence}`;
}
const bullets = (list) => list.map((s) => `- \`${s.slug}\` (${s.lang})${s.about ? `: ${s.about}` : ''}`).join('\n') || '_No snippets._';

const Slug = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,63}$/);
const slug = Slug.describe('Name of the snippet: lower-case letters, digits, - and _');
const Lang = z.enum(['text', 'bash', 'javascript', 'python', 'rust', 'sql', 'yaml']);
const Code = z.string().min(1).max(50000);
const About = z.string().max(300);

const TOOLS = {
    snip_new: {
        description: 'Save a new snippet. Fails if the slug is taken.',
        input: { slug, code: Code.describe('The code, stored exactly as given'), lang: Lang.default('text').describe('Language'), about: About.default('').describe('Short description') },
        annotations: { destructiveHint: false },
        async run(snippet) {
            await mustBeFree(snippet.slug);
            await write(snippet);
            return `Saved \`${snippet.slug}\`.`;
        },
    },
    snip_cat: {
        description: 'Print a snippet as Markdown.',
        input: { slug },
        annotations: { readOnlyHint: true },
        run: async (args) => render(await read(args.slug)),
    },
    snip_ls: {
        description: 'List snippets by slug, without their code.',
        input: { lang: Lang.optional().describe('Only this language') },
        annotations: { readOnlyHint: true },
        run: async ({ lang }) => bullets((await readAll()).filter((s) => !lang || s.lang === lang)),
    },
    snip_grep: {
        description: 'List the snippets whose code or description contains a piece of text. Literal and case-sensitive.',
        input: { text: z.string().min(1).describe('Text to look for') },
        annotations: { readOnlyHint: true },
        async run({ text }) {
            index ??= await readAll();
            return bullets(index.filter((s) => s.code.includes(text) || s.about.includes(text)));
        },
    },
    snip_edit: {
        description: "Replace a snippet's code, language or description. Whatever is left out is kept.",
        input: { slug, code: Code.optional().describe('New code'), lang: Lang.optional().describe('New language'), about: About.optional().describe('New description') },
        annotations: { idempotentHint: true },
        async run(args) {
            await write({ ...await read(args.slug), ...args });
            return `Updated \`${args.slug}\`.`;
        },
    },
    snip_append: {
        description: 'Add code to the end of a snippet, after a newline.',
        input: { slug, code: Code.describe('Code to add') },
        annotations: { destructiveHint: false },
        async run(args) {
            const old = await read(args.slug);
            await write({ ...old, code: `${old.code}\n${args.code}` });
            return `Appended to \`${args.slug}\`.`;
        },
    },
    snip_mv: {
        description: 'Rename a snippet. Fails if the new slug is taken.',
        input: { slug, to: Slug.describe('The new slug') },
        annotations: {},
        async run(args) {
            await read(args.slug);
            if (!on('rename_clobbers')) await mustBeFree(args.to);
            await fs.rename(fileOf(args.slug), fileOf(args.to));
            return `Renamed \`${args.slug}\` to \`${args.to}\`.`;
        },
    },
    snip_rm: {
        description: 'Delete a snippet. Like rm -f, it is not an error if there is no such snippet.',
        input: { slug },
        annotations: { destructiveHint: true, idempotentHint: true },
        async run(args) {
            if (!(await slugs()).includes(args.slug)) return `Nothing to remove: no snippet \`${args.slug}\`.`;
            await fs.rm(fileOf(args.slug));
            return `Removed \`${args.slug}\`.`;
        },
    },
};

serveStdio(() => {
    const server = new McpServer({ name: 'snipbox', version: '2.3.0' });
    for (const [name, { description, input, annotations, run }] of Object.entries(TOOLS)) {
        const config = { description, inputSchema: z.object(input), annotations: { ...annotations, openWorldHint: false } };
        server.registerTool(name, config, async (args) => {
            const job = async () => {
                const text = await run(args);
                if (!annotations.readOnlyHint && !(name === 'snip_edit' && on('stale_search_index'))) index = null;
                return text;
            };
            try {
                const text = await (name === 'snip_append' && on('append_not_queued') ? job() : inTurn(job));
                return { content: [{ type: 'text', text }] };
            } catch (err) {
                return { content: [{ type: 'text', text: `snipbox: ${err.message}` }], isError: true };
            }
        });
    }
    return server;
});
