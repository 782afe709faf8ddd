// Runs that end in a report: `check`, and suites of YAML tests.

import { Bridge } from './bridge.js';
import { AssertionError } from './errors.js';
import { type Duration, type JsonObject, type ModelOptions, type ServerOptions, forEngine } from './options.js';

export interface Finding {
  rule: string;
  gate: number;
  severity: 'error' | 'warning' | 'info';
  /** The tool, resource or prompt concerned. */
  subject: string | null;
  message: string;
  remedy: string;
  fingerprint: string;
  /** All of it, with its evidence, as a terminal would show it. */
  text: string;
}

export interface Case {
  name: string;
  file: string | null;
  line: number | null;
  status: 'pass' | 'fail' | 'skip';
  note?: string;
  /** Its failures, as a terminal would show them. */
  text: string;
}

export interface Covered {
  covered: string[];
  uncovered: string[];
}

/** A report as the engine sends it. */
export interface SentReport {
  report: {
    verdict: Report['verdict'];
    strict: boolean;
    findings: Omit<Finding, 'text'>[];
    cases: Omit<Case, 'text'>[];
    coverage?: Report['coverage'];
  };
  text: string;
  findings: string[];
  cases: string[];
  log?: string;
}

export class Report {
  /** `untested` means that nothing could be tested, and is never a pass. */
  readonly verdict: 'passed' | 'failed' | 'untested';
  readonly findings: Finding[];
  readonly cases: Case[];
  readonly coverage: Record<'tools' | 'parameters' | 'resources' | 'prompts', Covered> | undefined;
  /** Everything, as `--format json` gives it. */
  readonly json: JsonObject;
  /** The last frames of a suite's traffic. */
  readonly log: string;
  readonly #text: string;

  constructor({ report, text, findings, cases, log }: SentReport) {
    this.verdict = report.verdict;
    this.findings = report.findings.map((finding, place) => ({ ...finding, text: findings[place] ?? '' }));
    this.cases = report.cases.map((test, place) => ({ ...test, text: cases[place] ?? '' }));
    this.coverage = report.coverage;
    this.json = report;
    this.log = log ?? '';
    this.#text = text;
  }

  get passed(): boolean {
    return this.verdict === 'passed';
  }

  /** Throws the whole report, unless it passed. */
  assertPassed(): void {
    if (!this.passed) throw new AssertionError('ASSERTION_FAILED', this.#text);
  }

  /** The format goes by the name: .json, .xml (JUnit), .sarif, .md, .html, .svg or .txt. */
  async save(path: string): Promise<void> {
    await Bridge.once('save', { path, report: this.json });
  }

  toString(): string {
    return this.#text;
  }
}

export interface CheckOptions extends ServerOptions {
  /** Folders, archives and manifests to check, with or without a server. */
  paths?: string[];
  gates?: (number | string)[];
  /** What one of these would refuse is an error. */
  clients?: ('claude' | 'chatgpt' | 'cursor' | 'vscode' | 'gemini')[];
  /** Only tools that match these globs are called. */
  tools?: string[];
  /** Outside the sandbox, these tools are called although they may write. */
  allow?: string[];
  /** Outside the sandbox, these unannotated tools count as read-only. */
  reads?: string[];
  /** A file that `mcprove map --output` saved. */
  map?: string;
  /** Stubs or a recording that answer for the API that the server wraps. */
  stubs?: string;
  active?: boolean;
  budget?: Duration;
  seed?: number;
  /** The least percentage of the tools that must give a real answer. */
  minReach?: number;
  /** Arguments that work, by tool. */
  arguments?: Record<string, JsonObject>;
  /** Values for a parameter of any tool, by its name. */
  values?: JsonObject;
}

/** Audits a server, as `mcprove check` does. A fault of the server's is in the report, and is not thrown. */
export async function check(options: CheckOptions | string = {}): Promise<Report> {
  return new Report(await Bridge.once('check', forEngine(options)));
}

export interface SuiteOptions extends ServerOptions, ModelOptions {
  filter?: string[];
  tags?: string[];
  skipTags?: string[];
  /** Such as `"2/4"`. */
  shard?: string;
  /** The tests are only listed. */
  list?: boolean;
  updateSnapshots?: boolean;
  trials?: number;
  recordConversations?: boolean;
}

/** Runs a file or a folder of YAML tests, as `mcprove test` does. A server in the options replaces theirs. */
export async function runSuite(suite: string, options: SuiteOptions | string = {}): Promise<Report> {
  return new Report(await Bridge.once('test', { ...forEngine(options), suite }));
}
