// Fixtures for vitest, and tests made from YAML suites and from the findings of `check`.

import { type TestAPI, type TestContext, describe, test } from 'vitest';

import * as mcprove from '../index.js';
import { addReview } from './review.mjs';

/** The engine has time-outs of its own, which say more than vitest's would. */
const UNLIMITED = { timeout: 0 };

export interface Fixtures {
  /** A server of this test's own. */
  server: mcprove.Server;
  /** Connects with these options laid over those of `mcpTest`. The test's end closes the connection. */
  connect: (options?: mcprove.ConnectOptions) => Promise<mcprove.Server>;
  /** Starts a mock, which the test's end closes. */
  mock: (options?: mcprove.MockOptions | string) => Promise<mcprove.Mock>;
}

/** Gives a `test` with the fixtures `server`, `connect` and `mock`. */
export function mcpTest(usual: mcprove.ConnectOptions = {}): TestAPI<Fixtures> {
  const extended = test.extend<Fixtures>({
    connect: async ({ task }, use) => {
      const servers: mcprove.Server[] = [];
      await use(async (options) => {
        const server = await mcprove.connect({ ...usual, ...options });
        servers.push(server);
        return server;
      });
      await Promise.all(servers.filter((server) => server.isOpen).map((server) => reviewAndClose(server, task)));
    },
    server: async ({ connect }, use) => {
      await use(await connect());
    },
    // Vitest reads a fixture's needs from this pattern, so there must be one.
    mock: async ({}, use) => {
      const mocks: mcprove.Mock[] = [];
      await use(async (options) => {
        const started = await mcprove.mock(options);
        mocks.push(started);
        return started;
      });
      await Promise.all(mocks.map((started) => started.close()));
    },
  });
  return extended;
}

async function reviewAndClose(server: mcprove.Server, task: TestContext['task']): Promise<void> {
  try {
    const failure = task.result?.errors?.at(-1);
    if (failure) failure.message += `\n\n${await server.log()}\n`;
    const report = await server.report();
    addReview(task.meta, report);
    failIfStrict(report);
  } finally {
    await server.close();
  }
}

function failIfStrict(report: mcprove.Report): void {
  if (report.json.strict && report.findings.length > 0) fail(report.findings.map((finding) => finding.text).join('\n\n'));
}

function fail(message: string): never {
  const error = new mcprove.AssertionError('ASSERTION_FAILED', message);
  // The place in this file would only distract.
  error.stack = `${error.name}: ${message}`;
  throw error;
}

/** Makes a test of each YAML test in a file or a folder. Await it at the top of a test file. */
export async function testSuite(suite: string, options: mcprove.SuiteOptions = {}): Promise<void> {
  const { cases } = await mcprove.runSuite(suite, { ...options, list: true });
  if (cases.length === 0) fail(`${suite} has no tests`);
  describe(suite, () => {
    cases.forEach(({ name }, place) => {
      test(name, UNLIMITED, async ({ task, skip }) => {
        const report = await mcprove.runSuite(suite, { ...options, shard: `${place + 1}/${cases.length}` });
        addReview(task.meta, report);
        // With several models there is a case for each.
        const failed = report.cases.find((ran) => ran.status === 'fail');
        const skipped = report.cases.find((ran) => ran.status === 'skip');
        if (failed) fail(`${failed.text}\n\n${report.log}`);
        if (skipped && report.json.evals) throw new mcprove.NotRunError('NOT_RUN', skipped.text);
        if (skipped) skip(skipped.note);
        report.assertPassed();
      });
    });
  });
}

/**
 * Runs `check`, and makes a failing test of each error and a skipped one of each warning. With `strict`, those fail
 * too. Await it at the top of a test file.
 */
export async function testCheck(options: mcprove.CheckOptions | string = {}): Promise<void> {
  const report = await mcprove.check(options);
  const findings = report.findings.filter((finding) => finding.severity !== 'info');
  const counts = (finding: mcprove.Finding) => finding.severity === 'error' || Boolean(report.json.strict);
  describe('mcprove check', () => {
    for (const finding of findings) {
      test(finding.subject ? `${finding.rule}: ${finding.subject}` : finding.rule, ({ skip }) => {
        if (counts(finding)) fail(finding.text);
        skip(`warning: ${finding.message}`);
      });
    }
    // For a pass, or a failure that no finding explains.
    if (!findings.some(counts)) {
      test('verdict', () => {
        report.assertPassed();
      });
    }
  });
}
