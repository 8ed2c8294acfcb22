import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { problem, type Reply } from 'tercet/shell';
import type { Download, Files } from '#files';
import { STALL_TIMEOUT_MS } from './connection.js';
import type { Exchange, RouteGroup } from './exchange.js';

/** A file may be anything that a caller or an upstream chose, so no browser may show or run it as this origin's. */
const NEVER_A_PAGE = {
  'content-security-policy': "default-src 'none'; sandbox",
  'x-content-type-options': 'nosniff',
  'cache-control': 'private, no-store',
};
const MEDIA_TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?[\w-]+=[\w.+-]+)*$/;
const RUNS_IN_BROWSERS = /(?:html|[/+]xml|xsl|script)\b/i;

/** The offset of the first byte, and the one past the last. */
type Range = readonly [start: number, end: number];

/** Serves the links to files. A link is its own credential, as it must work in a browser and in `curl`. */
export function downloadRoutes(files: Files): RouteGroup {
  const handle = async (request: Exchange) =>
    replyWith(await files.open(request.params.token ?? ''), request);
  return {
    name: 'files',
    refuse: problem,
    routes: [{ method: 'GET', path: '/files/:token', public: true, handle }],
  };
}

async function replyWith(file: Download, request: Exchange): Promise<Reply> {
  const { id, size, name, mediaType } = file;
  const etag = `"${id}"`;
  const { range: asked, 'if-range': version = etag } = request.headers;
  const range = version === etag ? parseRange(asked, size) : undefined;
  const [start, end] = range ?? [0, size];
  if (range && start >= end) return { status: 416, headers: { 'content-range': `bytes */${size}` } };

  const isSafe = MEDIA_TYPE.test(mediaType) && !RUNS_IN_BROWSERS.test(mediaType);
  const headers = {
    ...NEVER_A_PAGE,
    'content-type': isSafe ? mediaType : 'application/octet-stream',
    'content-disposition': attachment(name),
    'content-length': String(end - start),
    'accept-ranges': 'bytes',
    etag,
    ...(range && { 'content-range': `bytes ${start}-${end - 1}/${size}` }),
  };
  const head = { status: range ? 206 : 200, headers };
  if (request.method !== 'HEAD') await sendBody(file, [start, end], head, request);
  return head;
}

/** The head goes out with the first bytes, so that a file that cannot be read at all gets an error. */
async function sendBody(file: Download, [start, end]: Range, head: Reply, request: Exchange): Promise<void> {
  const signal = request.disconnected;
  let response: ServerResponse | undefined;
  try {
    for await (const bytes of file.read(start, end, signal)) {
      response ??= request.takeOver(file.caller, head).setTimeout(STALL_TIMEOUT_MS);
      // The next piece overwrites this one, and `write` does not ask us to wait for a small one that it has yet to send.
      const piece = bytes.length < response.writableHighWaterMark ? Buffer.from(bytes) : bytes;
      if (!response.write(piece)) await once(response, 'drain', { signal });
    }
    response?.end();
  } catch (error) {
    if (signal.aborted) return;
    if (!response) throw error;
    request.gateway.disclose(error);
    response.destroy();
  }
}

/**
 * Anything but one valid range is ignored, as a server may.
 * https://www.rfc-editor.org/rfc/rfc9110#section-14.1.2
 */
function parseRange(header: string | undefined, size: number): Range | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? '') ?? [];
  if (!first) return last ? [Math.max(size - Number(last), 0), size] : undefined;
  if (!last) return [Number(first), size];
  return Number(last) < Number(first) ? undefined : [Number(first), Math.min(Number(last) + 1, size)];
}

/** https://www.rfc-editor.org/rfc/rfc6266#appendix-D */
function attachment(name: string | undefined): string {
  if (!name) return 'attachment';
  const encoded = Buffer.from(name)
    .toString('latin1')
    .replace(/[^\w.-]/g, percentEncode);
  return `attachment; filename="${name.replace(/[^\w. -]/g, '_')}"; filename*=UTF-8''${encoded}`;
}

const percentEncode = (byte: string) => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
