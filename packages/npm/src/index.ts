/// <reference lib="esnext.disposable" preserve="true" />

export {
  AssertionError,
  ConfigError,
  ConnectionError,
  EngineError,
  McproveError,
  NotRunError,
  RpcError,
  TimeoutError,
} from './errors.js';
export { Mock, mock } from './mock.js';
export type { Claim, JournalEntry, MockOptions, Stub } from './mock.js';
export type { Duration, Json, JsonObject, LlmOptions, ModelOptions, ServerOptions } from './options.js';
export { Report, check, runSuite } from './report.js';
export type { Case, CheckOptions, Covered, Finding, SuiteOptions } from './report.js';
export { Server, connect } from './server.js';
export type {
  AgentOptions,
  Answer,
  ConnectOptions,
  Conversation,
  Definition,
  Effect,
  Elicited,
  Notification,
  RequestOptions,
  ToolCall,
  UpstreamRequest,
} from './server.js';
