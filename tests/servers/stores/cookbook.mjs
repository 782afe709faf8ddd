// A family cookbook with a weekly menu, kept in cookbook.json in the current folder.
// VARIANT switches on one bug. File access is synchronous, so calls never interleave.
import fs from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = 'cookbook.json';
const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];

let book;
let loaded; // Which version of the file `book` came from; people edit it by hand.
function fileVersion() {
  const stat = fs.statSync(FILE, { throwIfNoEntry: false });
  return stat ? `${stat.ino}:${stat.mtimeMs}:${stat.size}` : 'none';
}

function refresh() {
  const version = fileVersion();
  if (version === loaded) return;
  const saved = version === 'none' ? { recipes: [], menu: [] } : JSON.parse(fs.readFileSync(FILE, 'utf8'));
  book = { recipes: new Map(saved.recipes.map((r) => [r.slug, r])), menu: new Map(saved.menu) };
  loaded = version;
}

function save() {
  loaded = undefined; // If the write fails, the next call starts from the file again.
  const draft = `${FILE}.${process.pid}`;
  fs.writeFileSync(draft, JSON.stringify({ recipes: [...book.recipes.values()], menu: [...book.menu] }, null, 2));
  fs.renameSync(draft, FILE);
  loaded = fileVersion();
}

function slugFor(title) {
  const base = title.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().replace(/[^a-z0-9]+/g, '-')
    .slice(0, 60).replace(/^-|-$/g, '') || 'recipe';
  if (VARIANT === 'slug_overwrites') return base;
  let slug = base;
  for (let n = 2; book.recipes.has(slug); n++) slug = `${base}-${n}`;
  return slug;
}

function find(slug) {
  const recipe = book.recipes.get(slug);
  if (!recipe) throw new Error(`I can't find a recipe with the slug "${slug}". Try browseRecipes.`);
  return recipe;
}

const line = (i) => `- ${[Number(i.quantity.toPrecision(10)), i.unit, i.item].filter(Boolean).join(' ')}`;
const render = (r) => [
  `## ${r.title}`, `Slug: ${r.slug}\nCourse: ${r.course}\nServes: ${r.servings}`,
  `### Ingredients\n${r.ingredients.map(line).join('\n') || '(none yet)'}`, `### Method\n${r.method || '(none yet)'}`,
].join('\n\n');

const oneLine = (max) => z.string().trim().min(1).max(max).regex(/^[^\r\n]*$/);
const slug = z.string().min(1).max(80).describe('Slug of the recipe, as shown by saveRecipe or browseRecipes');
const title = oneLine(120).describe('Name of the dish, on one line; trimmed');
const course = z.enum(['starter', 'main', 'side', 'dessert']);
const servings = z.number().int().min(1).max(100).describe('How many people it feeds');
const method = z.string().max(20000).describe('How to cook it');
const ingredient = {
  item: oneLine(80).describe('What it is, such as flour; trimmed'),
  quantity: z.number().min(0.01).max(100000),
  unit: z.enum(['g', 'ml', 'tsp', 'tbsp', 'cup']).optional().describe('Leave out for things that are counted'),
};

function build() {
  const server = new McpServer({ name: 'family-cookbook', version: '1.1.0' });
  const tool = (name, description, shape, annotations, run) => server.registerTool(
    name, { description, inputSchema: z.object(shape), annotations }, (args) => {
      try {
        refresh();
        return { content: [{ type: 'text', text: run(args) }] };
      } catch (error) {
        return { content: [{ type: 'text', text: error.code ? 'The cookbook file is not available.' : error.message }], isError: true };
      }
    });

  tool('saveRecipe', 'Add a new recipe to the cookbook. It gets a slug of its own, made from the title. Several recipes may have the same title.', {
    title, course: course.default('main'), servings: servings.default(4), method: method.default(''),
    ingredients: z.array(z.object(ingredient)).max(100).default([]),
  }, { destructiveHint: false }, (args) => {
    const recipe = { ...args, ingredients: [...args.ingredients], slug: slugFor(args.title) };
    book.recipes.set(recipe.slug, recipe);
    save();
    return `Saved "${recipe.title}" to the cookbook (slug: ${recipe.slug}).`;
  });

  tool('showRecipe', 'Show a recipe in full. With forServings the quantities shown are scaled; the saved recipe stays as it is.', {
    slug, forServings: servings.optional().describe('Scale the quantities to this many people'),
  }, { readOnlyHint: true }, (args) => {
    const recipe = find(args.slug);
    if (!args.forServings) return render(recipe);
    const scaled = VARIANT === 'scaling_sticks' ? { ...recipe } : structuredClone(recipe);
    for (const each of scaled.ingredients) each.quantity *= args.forServings / recipe.servings;
    scaled.servings = args.forServings;
    return render(scaled);
  });

  tool('browseRecipes', 'List the recipes by slug, in alphabetical order, optionally narrowed down.', {
    course: course.optional(), containing: oneLine(120).optional().describe('Text to find in the title or an ingredient, in any case'),
  }, { readOnlyHint: true }, (args) => {
    const has = (text) => text.toLowerCase().includes((args.containing ?? '').toLowerCase());
    const found = [...book.recipes.keys()].sort().map(find)
      .filter((r) => (!args.course || r.course === args.course) && (has(r.title) || r.ingredients.some((i) => has(i.item))));
    return found.map((r) => `* ${r.title} (slug: ${r.slug}), ${r.course}, serves ${r.servings}`).join('\n') || 'No recipes found.';
  });

  tool('reviseRecipe', 'Change the given parts of a recipe. The slug never changes, and quantities are not rescaled.', {
    slug, title: title.optional(), course: course.optional(), servings: servings.optional(), method: method.optional(),
  }, { idempotentHint: true }, (args) => {
    const recipe = Object.assign(find(args.slug), args);
    save();
    return `Revised.\n\n${render(recipe)}`;
  });

  tool('addIngredient', 'Add one more line to the end of the ingredients of a recipe.', { slug, ...ingredient },
    { destructiveHint: false }, ({ slug, ...added }) => {
      const recipe = find(slug);
      if (recipe.ingredients.length >= 100) throw new Error('A recipe can have at most 100 ingredients.');
      recipe.ingredients.push(added);
      save();
      return `Added ${added.item} to "${recipe.title}".`;
    });

  tool('copyRecipe', 'Make an independent copy of a recipe under a new title, to try a variation without touching the original.',
    { slug, title }, { destructiveHint: false }, (args) => {
      const original = find(args.slug);
      const copy = { ...(VARIANT === 'copy_shares_ingredients' ? original : structuredClone(original)), title: args.title, slug: slugFor(args.title) };
      book.recipes.set(copy.slug, copy);
      save();
      return `Made the copy "${copy.title}" (slug: ${copy.slug}).`;
    });

  tool('discardRecipe', 'Remove a recipe for good. It is also taken off the weekly menu.', { slug }, { destructiveHint: true }, (args) => {
    const recipe = find(args.slug);
    book.recipes.delete(recipe.slug);
    if (VARIANT !== 'menu_dangles') for (const [day, planned] of book.menu) if (planned === recipe.slug) book.menu.delete(day);
    save();
    return `"${recipe.title}" is no longer in the cookbook.`;
  });

  tool('planDinner', 'Put a recipe on the weekly menu, in place of whatever was planned that day. Leave slug out to clear the day.', {
    day: z.enum(DAYS), slug: slug.optional(),
  }, { idempotentHint: true }, ({ day, slug }) => {
    if (slug) book.menu.set(day, find(slug).slug);
    else book.menu.delete(day);
    save();
    return slug ? `Dinner on ${day} is "${find(slug).title}".` : `Nothing is planned for ${day}.`;
  });

  tool('showMenu', 'Show the dinner planned for each day of the week.', {}, { readOnlyHint: true }, () => DAYS.map((day) => {
    const planned = book.menu.get(day);
    return `${day}: ${planned ? `${book.recipes.get(planned).title} (slug: ${planned})` : 'nothing planned'}`;
  }).join('\n'));

  return server;
}

serveStdio(build);
