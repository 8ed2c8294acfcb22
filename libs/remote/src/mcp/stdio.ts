import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { RemoteFault } from '../fault.js';
import { Child, type Command } from './child.js';
import { parseMessage, tooLarge, type Receiver, type Transport } from './transport.js';

const NEWLINE = 10;
const LONGEST_NOISE = 2000;
const EDGE = 64;
/** Serializers write the id of a response either first or last. */
const ID =
  /^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2\.0")?\s*\}\s*$/;

/** @param onNoise Hears stderr, and whatever on stdout is not a message, a line at a time. */
export function openStdio(
  command: Command,
  maxBytes: number,
  receiver: Receiver,
  onNoise: (line: string) => void,
): Transport {
  const child = new Child(command);
  const { stdin, stdout, stderr } = child.process;
  const noise = (line: string) => line.trim() && onNoise(line.trim().slice(0, LONGEST_NOISE));

  eachLine(stderr, LONGEST_NOISE, noise);
  eachLine(stdout, maxBytes, (line, wasCut) => {
    // A progress bar may have left its line unfinished.
    const text = line.startsWith('{') ? line : line.slice(Math.max(0, line.indexOf('{"')));
    const message = wasCut ? undefined : parseMessage(text);
    const [, first, id = first] = (message ? undefined : ID.exec(text)) ?? [];
    if (message) receiver.receive(message);
    else if (id === undefined) noise(line);
    else if (wasCut) receiver.spoil(Number(id), tooLarge(maxBytes));
    else receiver.spoil(Number(id), new RemoteFault('The answer is not a JSON-RPC response.', true));
  });
  void child.ended.then(async (how) => {
    // Its last answers may still be in the pipe.
    await finished(stdout, { signal: AbortSignal.timeout(500) }).catch(() => undefined);
    receiver.closed(new RemoteFault(`The server's process ${how}.`, child.process.pid !== undefined));
  });

  return {
    hasExchanges: false,
    send(message) {
      if (!stdin.writable) return Promise.reject(new RemoteFault("The server's process has ended.", false));
      // One write for all the calls of a turn, as each write wakes the child.
      if (!stdin.writableCorked) {
        stdin.cork();
        setImmediate(() => stdin.uncork());
      }
      stdin.write(`${JSON.stringify(message)}\n`);
      return Promise.resolve();
    },
    close: () => child.stop(),
  };
}

/** Of a line that is longer than `limit` bytes, only the two ends are kept. */
function eachLine(stream: Readable, limit: number, take: (line: string, wasCut: boolean) => unknown): void {
  let pieces: Buffer[] = [];
  let length = 0;
  const add = (piece: Buffer) => {
    pieces.push(piece);
    length += piece.length;
    if (length <= limit) return;
    const all = Buffer.concat(pieces);
    pieces = all.length > 2 * EDGE ? [Buffer.concat([all.subarray(0, EDGE), all.subarray(-EDGE)])] : [all];
  };
  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      add(chunk.subarray(start, end));
      const line = Buffer.concat(pieces).toString();
      const wasCut = length > limit;
      pieces = [];
      length = 0;
      take(line, wasCut);
    }
    if (start < chunk.length) add(chunk.subarray(start));
  });
}
