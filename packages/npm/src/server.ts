// A connection to a server, and its answers.

import { Bridge } from './bridge.js';
import type { Duration, Json, JsonObject, ModelOptions, ServerOptions } from './options.js';
import { durationOf, forEngine } from './options.js';
import { Report } from './report.js';

export interface Elicited {
  action: 'accept' | 'decline' | 'cancel';
  content?: JsonObject;
}

export interface ConnectOptions extends ServerOptions, ModelOptions {
  /** Stubs for the web API that the server wraps, as in a suite. */
  upstream?: JsonObject[];
  /** Answers the server's sampling requests, with text or a whole result. */
  onSampling?: (params: JsonObject) => string | JsonObject | Promise<string | JsonObject>;
  /** Answers its requests for a form, or for a visit to a URL. */
  onElicitation?: (params: JsonObject) => Elicited | Promise<Elicited>;
}

export interface RequestOptions {
  timeout?: Duration;
  /** The one of `identities` that makes it. */
  as?: string;
}

/** Its `timeout` is for each call. */
export interface AgentOptions extends RequestOptions {
  /** The model is stopped beyond these, and the task fails. By default, 30 calls. */
  maxCalls?: number;
  maxTokens?: number;
  /** A file that is replayed where there is no model. */
  recording?: string;
  /** Writes that file. */
  record?: boolean;
}

export interface ToolCall {
  tool: string;
  args: Json;
  /** What the model was told, with secrets redacted. */
  text: string;
  isError: boolean;
}

/** What a model did with a task. */
export interface Conversation {
  /** Its last answer. */
  text: string;
  calls: ToolCall[];
  tokens: number;
  model: string;
}

export type Effect =
  | { did: 'made' | 'changed' | 'overwrote' | 'removed'; path: string }
  | { did: 'connected'; address: string }
  | { did: 'started'; command: string[] }
  | { did: 'exceeded'; bound: string };

export interface UpstreamRequest {
  method: string;
  origin: string;
  path: string;
  query: Record<string, string>;
  /** Their names are in lower case. */
  headers: Record<string, string>;
  body: string;
  json: Json;
}

/** What a tool, a resource or a prompt gave. Nothing in it is redacted. */
export interface Answer {
  /** Its text blocks, joined by line feeds. */
  text: string;
  /** Its structured content, or else its text read as JSON, or else null. */
  json: Json;
  isError: boolean;
  /** The whole result, as the server sent it. */
  result: JsonObject;
  durationMs: number;
  /** What the server did meanwhile. Only the sandbox can tell, so outside it this is null. */
  effects: Effect[] | null;
  /** What it asked of the stand-in upstream meanwhile. */
  upstream: UpstreamRequest[];
}

export interface Notification {
  method: string;
  params?: JsonObject;
}

export interface Definition extends JsonObject {
  name: string;
  description?: string;
}

interface Opening {
  protocol: string;
  capabilities: JsonObject;
  info: JsonObject;
  instructions: string | null;
  sandboxed: boolean;
  fixture: string | null;
}

type SentAnswer = Omit<Answer, 'isError' | 'durationMs'> & { is_error: boolean; duration_ms: number };

type SentConversation = Omit<Conversation, 'calls'> & { calls: (Omit<ToolCall, 'isError'> & { is_error: boolean })[] };

function forRequest(name: string, args?: JsonObject, options?: RequestOptions): JsonObject {
  return { name, args, timeout: durationOf(options?.timeout), as: options?.as };
}

/** Requests may overlap: `Promise.all` makes calls at once. */
export class Server {
  readonly #bridge: Bridge;
  #opening: Opening;
  /** By method, the place after the notification that was last waited for. */
  readonly #awaited = new Map<string, number>();

  /** Use `connect`. */
  constructor(bridge: Bridge, opening: Opening) {
    this.#bridge = bridge;
    this.#opening = opening;
  }

  /** The revision in use, such as `"2025-11-25"`. */
  get protocol(): string {
    return this.#opening.protocol;
  }

  get capabilities(): JsonObject {
    return this.#opening.capabilities;
  }

  /** The server's name and version. */
  get info(): JsonObject {
    return this.#opening.info;
  }

  get instructions(): string | null {
    return this.#opening.instructions;
  }

  get sandboxed(): boolean {
    return this.#opening.sandboxed;
  }

  /** The path of the server's copy of the fixture. */
  get fixture(): string | null {
    return this.#opening.fixture;
  }

  get isOpen(): boolean {
    return this.#bridge.isOpen;
  }

  /** A result with `isError` is an answer. A JSON-RPC error is thrown as an `RpcError`. */
  call(tool: string, args?: JsonObject, options?: RequestOptions): Promise<Answer> {
    return this.#answer('call', tool, args, options);
  }

  read(uri: string, options?: RequestOptions): Promise<Answer> {
    return this.#answer('read', uri, undefined, options);
  }

  prompt(name: string, args?: Record<string, string>, options?: RequestOptions): Promise<Answer> {
    return this.#answer('prompt', name, args, options);
  }

  /** A model does the task with the server's tools. Where that could not be tried, a `NotRunError` is thrown. */
  async agent(task: string, options: AgentOptions = {}): Promise<Conversation> {
    const { calls, ...rest } = await this.#bridge.request<SentConversation>('agent', { ...forEngine(options), task });
    return { ...rest, calls: calls.map(({ is_error, ...call }) => ({ ...call, isError: is_error })) };
  }

  /** From every page, as are the other lists. */
  tools(): Promise<Definition[]> {
    return this.#bridge.request('tools');
  }

  resources(): Promise<Definition[]> {
    return this.#bridge.request('resources');
  }

  resourceTemplates(): Promise<Definition[]> {
    return this.#bridge.request('templates');
  }

  prompts(): Promise<Definition[]> {
    return this.#bridge.request('prompts');
  }

  /** Makes any request, and gives its result. */
  request(method: string, params?: JsonObject, options?: RequestOptions): Promise<JsonObject> {
    return this.#bridge.request('request', forRequest(method, params, options));
  }

  async subscribe(uri: string): Promise<void> {
    await this.#bridge.request('subscribe', { name: uri });
  }

  async unsubscribe(uri: string): Promise<void> {
    await this.#bridge.request('unsubscribe', { name: uri });
  }

  async setLogLevel(level: string): Promise<void> {
    await this.#bridge.request('set_log_level', { name: level });
  }

  /** All that the server has sent so far, or those with this method. */
  async notifications(method?: string): Promise<Notification[]> {
    const all = await this.#bridge.request<Notification[]>('notifications');
    return all.filter((notification) => method === undefined || notification.method === method);
  }

  /** The first one with this method that has not been waited for yet. It may have come already. */
  async waitForNotification(method: string, options?: Pick<RequestOptions, 'timeout'>): Promise<Notification> {
    const params = { name: method, from: this.#awaited.get(method), timeout: durationOf(options?.timeout) };
    const found = await this.#bridge.request<{ place: number; notification: Notification }>('notification', params);
    this.#awaited.set(method, found.place + 1);
    return found.notification;
  }

  /** Replaces the stubs that `upstream` gave. */
  async stubUpstream(stubs: JsonObject[]): Promise<void> {
    await this.#bridge.request('upstream', { stubs });
  }

  /** Ends the server, and starts it again on the state that it left. */
  async restart(): Promise<void> {
    this.#opening = await this.#bridge.request('restart');
    this.#awaited.clear();
  }

  stderr(): Promise<string> {
    return this.#bridge.request('stderr');
  }

  /** The latest frames and the end of the server's stderr, redacted, for a failure's message. */
  log(): Promise<string> {
    return this.#bridge.request('log');
  }

  /** What the rules make of the traffic so far, and which tools it has covered. */
  async report(): Promise<Report> {
    return new Report(await this.#bridge.request('report'));
  }

  /** Ends the session, and any process that was started for it. */
  close(): Promise<void> {
    return this.#bridge.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #answer(method: string, name: string, args?: JsonObject, options?: RequestOptions): Promise<Answer> {
    const params = forRequest(name, args, options);
    const { is_error, duration_ms, ...rest } = await this.#bridge.request<SentAnswer>(method, params);
    return { ...rest, isError: is_error, durationMs: duration_ms };
  }
}

/** Starts or reaches a server. Text is a command line or a URL; with nothing, it is the target in `mcprove.yaml`. */
export async function connect(options: ConnectOptions | string = {}): Promise<Server> {
  const { onSampling, onElicitation, ...rest }: ConnectOptions & { server?: string } =
    typeof options === 'string' ? { server: options } : options;
  const callbacks = { sampling: onSampling, elicitation: onElicitation };
  const offered = Object.entries(callbacks).flatMap(([name, callback]) => (callback ? [name] : []));
  const bridge = new Bridge(callbacks);
  return new Server(bridge, await bridge.open('connect', { ...forEngine(rest), callbacks: offered }));
}
