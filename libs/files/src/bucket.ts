import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { backoff, SetupError } from '#core';
import type { Outbound, RequestOptions } from '#outbound';
import type { FileStorage } from './storage.js';

const ATTEMPTS = 4;
const CAPS = { timeout: 30_000, maxBytes: 16 * 2 ** 20 };

type Options = Pick<RequestOptions, 'body' | 'stream'> & { readonly signal?: AbortSignal };

/** Keeps files in S3, or in a server with its API. It is configured by the variables that AWS's own tools read. */
export class Bucket implements FileStorage {
  private readonly baseUrl: string;
  private readonly signing;

  /** @param location `s3://bucket/prefix` */
  constructor(
    private readonly location: string,
    env: NodeJS.ProcessEnv,
    private readonly outbound: Pick<Outbound, 'trustedRequest'>,
  ) {
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    if (!accessKeyId || !secretAccessKey)
      throw new SetupError(`files: ${location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.`);
    const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1';
    const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || `https://s3.${region}.amazonaws.com`;
    if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint))
      throw new SetupError('files: AWS_ENDPOINT_URL must be a URL such as https://s3.example.com.');
    this.baseUrl = [endpoint, location.slice('s3://'.length)].map((url) => url.replace(/\/+$/, '')).join('/');
    const sessionToken = env.AWS_SESSION_TOKEN;
    this.signing = { service: 's3', region, accessKeyId, secretAccessKey, sessionToken, cache: new Map() };
  }

  async put(name: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    await this.request('PUT', name, { body: bytes, signal });
  }

  async get(name: string, into: Buffer): Promise<Buffer> {
    let size = 0;
    const append = (piece: Buffer) => void (size += piece.copy(into, size));
    await this.request('GET', name, {
      stream({ status }) {
        size = 0;
        return status < 300 ? append : undefined;
      },
    });
    return into.subarray(0, size);
  }

  async delete(name: string): Promise<void> {
    await this.request('DELETE', name);
  }

  async identify(): Promise<string> {
    const probe = randomUUID();
    await this.put(probe, Buffer.from(probe));
    await this.get(probe, Buffer.alloc(probe.length));
    await this.delete(probe);
    return this.location.replace(/\/$/, '');
  }

  /** Each of these requests may be repeated, and S3 asks for that when it is busy. */
  private async request(method: string, name: string, options: Options = {}): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const isLast = attempt === ATTEMPTS;
      const signed = await new AwsV4Signer({
        ...this.signing,
        method,
        url: `${this.baseUrl}/${name}`,
      }).sign();
      const request = { ...CAPS, ...options, method, headers: Object.fromEntries(signed.headers) };
      const reply = await this.outbound.trustedRequest(signed.url, request).catch((cause: unknown) => {
        if (isLast) throw new Error(`${this.location} could not be reached.`, { cause });
      });
      if (reply && (reply.status < 300 || (method === 'DELETE' && reply.status === 404))) return;
      if (reply && (isLast || (reply.status < 500 && reply.status !== 429))) {
        const code = /<Code>(\w+)</.exec(reply.body.toString())?.[1] ?? '';
        throw new Error(`${this.location} answered a ${method} with ${reply.status} ${code}`.trim());
      }
      await sleep(backoff(attempt, { first: 250 }), undefined, { signal: options.signal });
    }
  }
}
