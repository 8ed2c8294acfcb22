// The child process of `tercet stdio`, which gives it the client's pipes as descriptors 3 and 4.
import { createReadStream, createWriteStream } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { isatty, ReadStream } from 'node:tty';
import type { ProcessOptions } from '#config';
import { cacheCompiledCode, saveCompiledCode } from './compile-cache.js';
import { fail } from './exit.js';
import { loadHost } from './load-host.js';

const INPUT = 3;
const OUTPUT = 4;

function openInput(): Readable {
  if (isatty(INPUT)) return new ReadStream(INPUT);
  return openPipe(INPUT, 'read') ?? createReadStream('', { fd: INPUT });
}

function openOutput(): Writable {
  return openPipe(OUTPUT, 'write') ?? createWriteStream('', { fd: OUTPUT });
}

/** Undefined if the descriptor is a file or a terminal. */
function openPipe(fd: number, mode: 'read' | 'write'): Socket | undefined {
  try {
    return new Socket({ fd, readable: mode === 'read', writable: mode === 'write' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_INVALID_FD_TYPE') return undefined;
    throw error;
  }
}

try {
  // The parent cannot end without disconnecting, even if it is killed.
  let stop = (): void => process.exit();
  process.once('disconnect', () => stop());
  if (!process.connected) stop();

  cacheCompiledCode();
  const { launch, ownProcess } = await loadHost();
  const { readConfiguration } = await import('#config');
  const configuration = readConfiguration(JSON.parse(process.argv[2] ?? '{}') as ProcessOptions);
  const launched = await launch({ configuration, parts: ['mcp', 'worker'], portless: true });
  stop = ownProcess(launched, { handBackNow: true });
  saveCompiledCode();
  await launched.runtime.serveStdio('mcp', { input: openInput(), output: openOutput() });
  stop();
} catch (error) {
  fail(error);
}
