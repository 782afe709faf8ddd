// Quiz banks: one file per bank in the folder named by QUIZ_DIR.
import crypto from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const variant = process.env.VARIANT;
const root = path.resolve(process.env.QUIZ_DIR || "banks");
fs.mkdirSync(root, { recursive: true });

class Shelf {
  #index = null; // every question, for searching

  slugs() {
    return fs.readdirSync(root).filter((f) => f.endsWith(".json")).map((f) => f.slice(0, -5)).sort();
  }
  open(slug) {
    if (!this.slugs().includes(slug)) throw new Error(`There is no bank called "${slug}".`);
    return JSON.parse(fs.readFileSync(path.join(root, slug + ".json"), "utf8"));
  }
  put(bank, { keepIndex = false } = {}) {
    const file = path.join(root, bank.slug + ".json");
    fs.writeFileSync(file + ".part", JSON.stringify(bank));
    fs.renameSync(file + ".part", file);
    if (!keepIndex) this.#index = null;
  }
  drop(bank) {
    fs.unlinkSync(path.join(root, bank.slug + ".json"));
    this.#index = null;
  }
  index() {
    return (this.#index ??= this.slugs().flatMap((slug) => this.open(slug).questions.map((q) => ({ slug, ...q }))));
  }
}

const shelf = new Shelf();
const server = new McpServer({ name: "QuizBank", version: "3.0.0" });
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

function questionIn(bank, id) {
  const question = bank.questions.find((q) => q.id === id);
  if (!question) throw new Error(`Bank ${bank.slug} has no question "${id}".`);
  return question;
}

// The SDK turns a thrown error into an isError result.
function define(name, config, handler) {
  server.registerTool(name, config, (args) => ({ content: [{ type: "text", text: handler(args) }] }));
}

const bankSlug = z.string().describe("The bank's slug, as shown by createBank or listBanks");
const questionId = z.string().describe("The question's id, such as q-1a2b3c4d");
const prompt = z.string().min(1).max(1000).describe("The question as it is asked");
const answer = z.string().min(1).max(1000).describe("The right answer");
const difficulty = z.enum(["easy", "medium", "hard"]).describe("How hard the question is");

define("createBank", {
  description: "Start a new, empty question bank. Its slug is made from the title, with a number added if that slug is taken.",
  inputSchema: { title: z.string().min(1).max(100).describe("The bank's title") },
  annotations: { destructiveHint: false },
}, ({ title }) => {
  const base = title.toLowerCase().replace(/[^a-z0-9]+/g, "-").slice(0, 40).replace(/^-|-$/g, "") || "bank";
  const taken = variant === "bank_slug_overwrites" ? [] : shelf.slugs();
  let slug = base;
  for (let n = 2; taken.includes(slug); n++) slug = `${base}-${n}`;
  shelf.put({ slug, title, questions: [] });
  return `Created the bank "${title}" (slug: ${slug}).`;
});

define("listBanks", { description: "Show every bank and how many questions it holds.", annotations: { readOnlyHint: true } }, () =>
  shelf.slugs().map((slug) => shelf.open(slug))
    .map((b) => `- ${b.slug}: ${b.title} (${count(b.questions.length, "question")})`).join("\n") || "No banks yet.");

define("showBank", {
  description: "Show a bank's questions in order, without the answers.",
  inputSchema: { bankSlug },
  annotations: { readOnlyHint: true },
}, (args) => {
  const bank = shelf.open(args.bankSlug);
  return [`${bank.title} (slug: ${bank.slug}) has ${count(bank.questions.length, "question")}.`,
    ...bank.questions.map((q) => `- [${q.id}] (${q.difficulty}) ${q.prompt}`)].join("\n");
});

define("deleteBank", { description: "Delete a bank with all its questions.", inputSchema: { bankSlug } }, (args) => {
  shelf.drop(shelf.open(args.bankSlug));
  return `Deleted the bank ${args.bankSlug}.`;
});

define("addQuestion", {
  description: "Add a question at the end of a bank.",
  inputSchema: { bankSlug, prompt, answer, difficulty: difficulty.default("medium") },
}, ({ bankSlug: slug, ...fields }) => {
  const bank = shelf.open(slug);
  const id = "q-" + crypto.randomBytes(4).toString("hex");
  bank.questions.push({ id, ...fields });
  shelf.put(bank);
  return `Added question ${id} to ${slug}.`;
});

define("showQuestion", {
  description: "Show one question with its answer.",
  inputSchema: { bankSlug, questionId },
  annotations: { readOnlyHint: true },
}, (args) => {
  const q = questionIn(shelf.open(args.bankSlug), args.questionId);
  return `Id: ${q.id}\nDifficulty: ${q.difficulty}\nPrompt: ${q.prompt}\nAnswer: ${q.answer}`;
});

define("editQuestion", {
  description: "Change a question. Whatever is left out stays as it is.",
  inputSchema: { bankSlug, questionId, prompt: prompt.optional(), answer: answer.optional(), difficulty: difficulty.optional() },
  annotations: { idempotentHint: true },
}, ({ bankSlug: slug, questionId: id, ...changes }) => {
  const bank = shelf.open(slug);
  Object.assign(questionIn(bank, id), changes);
  shelf.put(bank, { keepIndex: variant === "prompt_index_stale" });
  return `Saved question ${id}.`;
});

define("moveQuestion", {
  description: "Take a question out of its bank and put it at the end of another. It keeps its id.",
  inputSchema: { bankSlug, questionId, toBankSlug: z.string().describe("Slug of the bank to move it to") },
}, (args) => {
  const from = shelf.open(args.bankSlug);
  const to = shelf.open(args.toBankSlug);
  const question = questionIn(from, args.questionId);
  if (from.slug === to.slug) throw new Error("The question is already in that bank.");
  from.questions = from.questions.filter((q) => q !== question);
  to.questions.push(question);
  shelf.put(to);
  if (variant !== "move_leaves_copy") shelf.put(from);
  return `Moved question ${question.id} from ${from.slug} to ${to.slug}.`;
});

define("removeQuestion", {
  description: "Remove one question from a bank.",
  inputSchema: { bankSlug, questionId },
}, (args) => {
  const bank = shelf.open(args.bankSlug);
  if (variant !== "splice_minus_one") questionIn(bank, args.questionId);
  bank.questions.splice(bank.questions.findIndex((q) => q.id === args.questionId), 1);
  shelf.put(bank);
  return `Removed question ${args.questionId}.`;
});

define("findQuestions", {
  description: "Find questions in all banks whose prompt contains the text, ignoring case. Answers are not searched.",
  inputSchema: { text: z.string().min(1).describe("Literal text to look for") },
  annotations: { readOnlyHint: true },
}, ({ text }) => {
  const fold = (s) => s.toLowerCase().toUpperCase();
  const hits = shelf.index().filter((q) => fold(q.prompt).includes(fold(text)));
  return [`Found ${count(hits.length, "question")}.`, ...hits.map((q) => `- [${q.id}] in ${q.slug}: ${q.prompt}`)].join("\n");
});

await server.connect(new StdioServerTransport());
