// What can be said about a server and a run. The names are those of `mcprove.yaml`, in camel case.

/** Milliseconds, or text such as `"5s"`. */
export type Duration = number | string;

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- A test knows the shape of its own server's data.
export type Json = any;

export type JsonObject = Record<string, Json>;

export interface ServerOptions {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  /** Gives the server only PATH, HOME and the like. */
  cleanEnv?: boolean;
  cwd?: string;
  url?: string | URL;
  /** The command that makes the server listen at `url`. Both may hold `{{port}}`. */
  start?: string | string[];
  headers?: Record<string, string>;
  /** A bearer token. */
  auth?: string;
  /** The server's users. A request is made by the first, unless its `as` names another. */
  identities?: Record<string, { headers?: Record<string, string>; env?: Record<string, string> }>;
  caCert?: string;
  transport?: 'stdio' | 'http' | 'sse';
  /** A revision such as `"2025-11-25"`. By default, the newest that the server speaks. */
  protocol?: string;
  /** The image to run the command in. */
  docker?: string;
  /** The OpenAPI description of the API that the server wraps, from which a stand-in answers. */
  openapi?: string;
  /** A folder that the server gets a throwaway copy of, as `{{fixture}}`. */
  fixture?: string;
  sandbox?: boolean | 'auto' | 'require' | 'off';
  /** What runs beside it in the sandbox, such as `"postgres:schema.sql"` or `{command, ready}`. */
  services?: (string | JsonObject)[];
  /** With no sandbox: its data may be lost, so `check` calls every tool. */
  disposable?: boolean;
  /** With no sandbox: the command that puts its data back. */
  reset?: string | string[];
  roots?: string[];
  /** Fixed answers to the server's requests, as in a suite. */
  clientCapabilities?: JsonObject;
  /** A target in `mcprove.yaml`, or FILE#NAME in a client's configuration. */
  target?: string;
  /** In place of `mcprove.yaml`. */
  config?: string;
  timeout?: Duration;
  startTimeout?: Duration;
  discoveryTimeout?: Duration;
  retry?: number;
  retryDelay?: Duration;
  /** Findings in the traffic fail the test, and so do warnings. */
  strict?: boolean;
  severities?: Record<string, 'error' | 'warning' | 'info' | 'off'>;
  ignore?: { rule: string; reason: string; subject?: string; message?: string }[];
  thresholds?: JsonObject;
}

/** As the `--llm-*` flags. `MCPROVE_LLM_PROVIDER`, `MCPROVE_LLM_MODEL` and `MCPROVE_LLM_BASE_URL` are the defaults. */
export interface LlmOptions {
  provider?: 'anthropic' | 'openai';
  model?: string;
  baseUrl?: string;
  /** In place of an API. */
  command?: string;
  /** Tokens in all. */
  budget?: number;
  /** For one reply, as is `timeout`. */
  maxTokens?: number;
  timeout?: Duration;
}

/** For tasks that are given to a model. */
export interface ModelOptions {
  llm?: LlmOptions;
  /** Outside the sandbox, these tools are called although they may write. */
  allow?: string[];
  /** Outside the sandbox, these unannotated tools count as read-only. */
  reads?: string[];
  /** Outside the sandbox, tools that may reach other machines are called too. */
  active?: boolean;
}

const DURATIONS = new Set(['timeout', 'startTimeout', 'discoveryTimeout', 'retryDelay', 'budget']);

export function durationOf(given: Duration | undefined): string | undefined {
  return typeof given === 'number' ? `${Math.ceil(given)}ms` : given;
}

/** As the engine takes them. Text alone is a command line or a URL. */
export function forEngine(options: object | string): JsonObject {
  if (typeof options === 'string') return { server: options };
  const entries = Object.entries(options).map(([name, value]: [string, unknown]): [string, unknown] => [
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    DURATIONS.has(name) ? durationOf(value as Duration) : value,
  ]);
  const params: JsonObject = Object.fromEntries(entries);
  const { llm } = options as ModelOptions;
  // This budget is of tokens, and no duration.
  return llm ? { ...params, llm: { ...forEngine(llm), budget: llm.budget } } : params;
}
