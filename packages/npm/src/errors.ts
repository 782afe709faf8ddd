// What the library throws. Secrets are redacted from every message.

export class McproveError extends Error {
  /** A name for the kind of error that will never change. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The server could not be reached, or went away. The message ends with its stderr. */
export class ConnectionError extends McproveError {}

/** The server did not answer in time. */
export class TimeoutError extends McproveError {}

/** An option, a stub or a file is not valid. */
export class ConfigError extends McproveError {}

/** A report did not pass, a claim about a mock does not hold, or the upstream got a request that has no stub. */
export class AssertionError extends McproveError {}

/** A model's task has neither passed nor failed: the provider failed, a call is not allowed, or the recording is stale. */
export class NotRunError extends McproveError {}

/** The mcprove binary is missing, or has died. */
export class EngineError extends McproveError {
  constructor(message: string) {
    super('ENGINE_ERROR', message);
  }
}

/** The server answered with a JSON-RPC error. A result with `isError` is an answer, and is not thrown. */
export class RpcError extends McproveError {
  /** The server's own code and data. */
  readonly rpcCode: number | undefined;
  readonly data: unknown;

  constructor(message: string, said: Failure['rpc']) {
    super('RPC_ERROR', message);
    this.rpcCode = said?.code;
    this.data = said?.data;
  }
}

/** An error as the engine sends it. */
export interface Failure {
  code: string;
  message: string;
  stderr?: string;
  rpc?: { code: number; data?: unknown };
}

const BY_CODE: Record<string, typeof McproveError> = {
  CONNECTION_ERROR: ConnectionError,
  TEST_TIMEOUT: TimeoutError,
  INVALID_CONFIG: ConfigError,
  ASSERTION_FAILED: AssertionError,
  NOT_RUN: NotRunError,
};

export function errorOf({ code, message, stderr, rpc }: Failure): McproveError {
  if (code === 'RPC_ERROR') return new RpcError(message, rpc);
  const Kind = BY_CODE[code] ?? McproveError;
  return new Kind(code, stderr ? `${message}\nThe server's stderr:\n${stderr}` : message);
}
