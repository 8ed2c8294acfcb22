import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runInspector } from './inspector.mjs';
import { runScenarios } from './scenarios.mjs';
import { installSuite } from './suite.mjs';

installSuite();

const folder = mkdtempSync(join(tmpdir(), 'tercet-conformance-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
// A signal would otherwise skip the exit handlers, which stop the servers and remove their files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

let failed = false;
for (const run of [runScenarios, runInspector]) {
  for await (const { name, problems } of run(folder)) {
    console.log(`${problems.length === 0 ? 'pass' : 'FAIL'}  ${name}`);
    for (const problem of problems) console.log(`      ${problem}`);
    failed ||= problems.length > 0;
  }
}
process.exit(failed ? 1 : 0);
