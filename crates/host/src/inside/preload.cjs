// Node loads this before the server, through NODE_OPTIONS. It tells mcprove which programming errors
// the server's own code raises, and which of its lines run. `mod.rs` describes the log.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");

// Finding the lines of a larger script, which is a bundle, takes longer than a server has to exit.
const LONGEST_SCRIPT = 1 << 20;
const MOST_RAISED = 2000;
const BETWEEN_LOOKS_MS = 20;
const DEPENDENCIES = `${path.sep}node_modules${path.sep}`;
// Comments and texts are matched only to be passed over.
const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\[^])*`|([A-Za-z_$][\w$]*)/g;

let log;
let session;
let raised = 0;
/** By id, the server's own scripts. */
const scripts = new Map();
/** The ids of Node's own. */
const builtIn = new Set();
/** The folder of the installed package that was started, if it was one. */
let started;

function write(record) {
  fs.writeSync(log, `${JSON.stringify(record)}\n`);
}

/** Nothing that goes wrong here may reach the server. */
function guarded(work) {
  return (...given) => {
    try {
      work(...given);
    } catch (error) {
      try {
        write({ failed: String(error?.message ?? error) });
      } catch {
        // The log itself is what failed.
      }
    }
  };
}

/** A session within the process answers at once. */
function ask(method, params) {
  let outcome;
  session.post(method, params, (error, result) => (outcome = { error, result }));
  if (outcome?.error) throw outcome.error;
  return outcome?.result;
}

function fileOf(url) {
  return url.startsWith("file:") ? fileURLToPath(url) : url;
}

function startedPackage() {
  const entry = fs.existsSync(process.argv[1] ?? "") ? fs.realpathSync(process.argv[1]) : "";
  return entry.match(/^.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+[\\/]/)?.[0];
}

function isOwn(file) {
  const rest = started && file.startsWith(started) ? path.sep + file.slice(started.length) : file;
  return path.isAbsolute(file) && file !== __filename && !rest.includes(DEPENDENCIES);
}

/** A script as Node runs it, which a loader such as tsx may have made from the file. */
class Script {
  constructor({ scriptId, url, sourceMapURL }) {
    Object.assign(this, { id: scriptId, file: fileOf(url), sourceMapURL });
  }

  get text() {
    this.cachedText ??= ask("Debugger.getScriptSource", { scriptId: this.id }).scriptSource;
    return this.cachedText;
  }

  get sourceMap() {
    if (this.cachedMap === undefined) this.cachedMap = this.readSourceMap();
    return this.cachedMap;
  }

  readSourceMap() {
    if (!this.sourceMapURL) return null;
    const url = new URL(this.sourceMapURL, pathToFileURL(this.file));
    const isInline = url.protocol === "data:";
    // Packages are often published without the maps that their scripts name.
    if (!isInline && !(url.protocol === "file:" && fs.existsSync(url))) return null;
    const payload = JSON.parse(isInline ? Buffer.from(url.pathname.split(",")[1], "base64") : fs.readFileSync(url));
    const folder = path.resolve(path.dirname(isInline ? this.file : fileURLToPath(url)), fileOf(payload.sourceRoot ?? ""));
    const files = new Map(payload.sources.map((source) => [source, path.resolve(folder, fileOf(source))]));
    if (![...files.values()].some((file) => fs.existsSync(file))) return null;
    return { files, entries: new (require("node:module").SourceMap)(payload) };
  }

  /** The file and line that a place was written at. Places count from 0, and the line from 1. */
  origin(line, column) {
    if (!this.sourceMap) return { file: this.file, line: line + 1 };
    const entry = this.sourceMap.entries.findEntry(line, column);
    const file = this.sourceMap.files.get(entry.originalSource);
    return file && entry.generatedLine === line ? { file, line: entry.originalLine + 1 } : undefined;
  }
}

/** The frame of a TypeError or ReferenceError that the server's code ran into, and did not throw itself. */
function faultyFrame({ data, callFrames }) {
  const stack = data?.description ?? "";
  if (!/^(?:Type|Reference)Error\b/.test(stack)) return undefined;
  // Node's own functions check their arguments, so there the fault lies with the caller.
  if (stack.startsWith("TypeError [ERR_INVALID_ARG_TYPE]")) {
    const caller = callFrames.find((it) => !builtIn.has(it.location.scriptId));
    return scripts.has(caller?.location.scriptId) ? caller : undefined;
  }
  const { scriptId, lineNumber, columnNumber } = callFrames[0].location;
  // One that was made elsewhere is only being passed on.
  const madeIn = stack.match(/\n +at (?:.*\()?((?:node:|file:|\/|\w:\\).*?):\d+:\d+/)?.[1] ?? "";
  if (!scripts.has(scriptId) || !isOwn(fileOf(madeIn))) return undefined;
  const statement = scripts.get(scriptId).text.split("\n", lineNumber + 1)[lineNumber].slice(columnNumber);
  return /^throw\b|^[\w$.]*\(new \w*Error\b/.test(statement) ? undefined : callFrames[0];
}

function noteException(pause) {
  const frame = faultyFrame(pause);
  const { scriptId, lineNumber, columnNumber } = frame?.location ?? {};
  const origin = frame && scripts.get(scriptId).origin(lineNumber, columnNumber);
  if (!origin || !isOwn(origin.file) || raised++ >= MOST_RAISED) return;
  const [, kind, message] = pause.data.description.match(/^(\w*)[^:\n]*:? ?(.*)/);
  write({ raised: { kind, message: message.slice(0, 300), ...origin } });
}

/** A line has run if its first word has. */
function noteLines(script, functions) {
  const hasRun = new Uint8Array(script.text.length);
  // A range stands before those that lie within it.
  for (const { startOffset, endOffset, count } of functions.flatMap((it) => it.ranges)) {
    hasRun.fill(count > 0, startOffset, endOffset);
  }
  const files = new Map();
  let [line, lineStart, lineEnd] = [0, 0, script.text.indexOf("\n")];
  for (const { 1: word, index } of script.text.matchAll(TOKEN)) {
    while (lineEnd >= 0 && lineEnd < index) {
      [line, lineStart, lineEnd] = [line + 1, lineEnd + 1, script.text.indexOf("\n", lineEnd + 1)];
    }
    const origin = word && script.origin(line, index - lineStart);
    if (!origin) continue;
    if (!files.has(origin.file)) files.set(origin.file, new Map());
    if (!files.get(origin.file).has(origin.line)) files.get(origin.file).set(origin.line, hasRun[index]);
  }
  for (const [file, lines] of files) {
    const all = [...lines.keys()];
    if (isOwn(file)) write({ lines: { file, all, ran: all.filter((it) => lines.get(it)) } });
  }
}

function noteCoverage() {
  for (const { scriptId, functions } of ask("Profiler.takePreciseCoverage").result) {
    const script = scripts.get(scriptId);
    if (script?.text.length > LONGEST_SCRIPT) write({ too_large: script.file });
    else if (script) noteLines(script, functions);
  }
}

/** Calls `work` when the process ends by itself, or when mcprove says that it is about to end it. */
function atEnd(work) {
  const [waiting, ending] = ["waiting", "ending"].map((name) => path.join(__dirname, name));
  const once = guarded(() => {
    if (!fs.existsSync(waiting)) return;
    work();
    fs.rmSync(waiting, { force: true });
  });
  fs.writeFileSync(waiting, "");
  process.on("exit", once);
  // A signal would come too late: a launcher that gets it too may end first, and take this process along.
  setInterval(() => fs.existsSync(ending) && once(), BETWEEN_LOOKS_MS).unref();
}

function watchServer() {
  started = startedPackage();
  session.on("Debugger.scriptParsed", guarded(({ params }) => {
    if (params.url.startsWith("node:")) builtIn.add(params.scriptId);
    if (!isOwn(fileOf(params.url))) return;
    scripts.set(params.scriptId, new Script(params));
    write({ lines: { file: fileOf(params.url) } });
  }));
  session.on("Debugger.paused", guarded(({ params }) => noteException(params)));
  ask("Debugger.enable", { maxScriptsCacheSize: 0 });
  ask("Debugger.setPauseOnExceptions", { state: "all" });
  atEnd(guarded(noteCoverage));
  write({ watching: true });
}

/** Calls `work` once this process answers a client. Launchers such as npx and tsx never do. */
function onceServing(work) {
  const { subscribe, unsubscribe } = require("node:diagnostics_channel");
  const readable = require("node:stream").Readable.prototype;
  const { emit } = readable;
  const begin = () => {
    delete readable.emit;
    unsubscribe("http.server.request.start", begin);
    work();
  };
  readable.emit = function (event, ...rest) {
    if (event === "data" && this.fd === 0) begin();
    return emit.call(this, event, ...rest);
  };
  subscribe("http.server.request.start", begin);
}

// The log is gone once the server runs, so the programs that it starts are left alone.
if (require("node:worker_threads").isMainThread && !process.versions.bun && fs.existsSync(process.env.MCPROVE_INSIDE ?? "")) {
  guarded(() => {
    log = fs.openSync(process.env.MCPROVE_INSIDE, "a");
    session = new (require("node:inspector").Session)();
    session.connect();
    ask("Profiler.enable");
    ask("Profiler.startPreciseCoverage", { callCount: false, detailed: true });
    onceServing(guarded(watchServer));
  })();
}
