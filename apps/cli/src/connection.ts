import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Option, type Command } from 'commander';
import { CommandError } from './exit.js';

export interface ConnectionOptions {
  readonly config: string;
  readonly url?: string;
  readonly key?: string;
}

export function withConnection(base: Command, listener: string): Command {
  return base
    .option('--url <url>', `${listener} (default: from the configuration)`)
    .addOption(
      new Option('--key <key>', 'an API key or token (default: the key of "tercet dev")').env('TERCET_KEY'),
    );
}

export function developerKeyFile(config: string): string {
  return join(dirname(config), '.tercet', 'developer.key');
}

/** The value of `--url`, with no final slash. */
export function baseUrl(url: string): string {
  if (/^https?:\/\/./.test(url) && URL.canParse(url)) return url.replace(/\/+$/, '');
  throw new CommandError(`--url: "${url}" is not an http or https URL.`);
}

/** A running gateway's listener, as a command reaches it. */
export class Connection {
  private constructor(
    private readonly listener: 'public' | 'admin',
    readonly url: string,
    readonly key: string | undefined,
    private readonly isDeveloperKey: boolean,
  ) {}

  static async to(listener: 'public' | 'admin', options: ConnectionOptions): Promise<Connection> {
    const url = baseUrl(options.url ?? (await configuredUrl(listener, options)));
    if (/[^ -~]/.test(options.key ?? ''))
      throw new CommandError('The key holds a line break or a character outside ASCII. Copy it again.');
    // The developer key is for a server on this machine, and must not be sent to any other.
    const file = developerKeyFile(options.config);
    const isLocal = ['127.0.0.1', 'localhost', '[::1]'].includes(new URL(url).hostname);
    const isDeveloperKey = options.key === undefined && isLocal && existsSync(file);
    const key = isDeveloperKey ? readFileSync(file, 'utf8').trim() : options.key;
    return new Connection(listener, url, key, isDeveloperKey);
  }

  get headers(): Record<string, string> {
    return this.key ? { authorization: `Bearer ${this.key}` } : {};
  }

  /** Explains a `TransportError` by its root cause. */
  unreachable(error: Error): CommandError {
    let root: NodeJS.ErrnoException = error;
    while (root.cause instanceof Error) root = root.cause;
    const { code, message } = root;
    return new CommandError(
      code === 'ECONNREFUSED'
        ? `Nothing answers at ${this.url}. Start "tercet serve" or "tercet dev", or name the gateway with --url.`
        : `Cannot reach ${this.url}: ${message.trim().replace(/\.$/, '')}. Check the address, or give another with --url.`,
      { cause: error },
    );
  }

  unknownCaller(message: string): CommandError {
    const why = this.isDeveloperKey
      ? `The developer key works only under this project's "tercet dev".`
      : message;
    return new CommandError(`${why} Give a key with --key or TERCET_KEY.`);
  }

  /** A GET, or a POST if there is a body. Any answer but success is an error that says why. */
  async request(path: string, body?: object): Promise<Response> {
    const [{ gatewayHttp, toTransportError, TransportError }, { encodeJson, TercetError }] =
      await Promise.all([import('#clients'), import('#core')]);
    const options = body && { method: 'POST', body: encodeJson(body) };
    const response = await gatewayHttp(this)
      .fetch(this.url + path, { ...options, headers: { 'content-type': 'application/json' } })
      .catch((cause: unknown) => {
        const error = toTransportError(cause);
        if (error instanceof TransportError) throw this.unreachable(error);
        const isUnknownCaller = error instanceof TercetError && error.code === 'unauthenticated';
        throw isUnknownCaller ? this.unknownCaller(error.message) : error;
      });
    if (this.listener === 'admin' && path.startsWith('/api/') && !response.headers.has('tercet-api'))
      throw new CommandError(`${this.url} is not Tercet's admin listener. Give the address in admin.listen.`);
    return response;
  }

  async json<T>(path: string, body?: object): Promise<T> {
    const response = await this.request(path, body);
    const { decodeJson } = await import('#core');
    try {
      return decodeJson(await response.text()) as T;
    } catch (cause) {
      throw new CommandError(`${this.url} did not answer with JSON. Check that it is Tercet's listener.`, {
        cause,
      });
    }
  }
}

async function configuredUrl(listener: 'public' | 'admin', { config }: ConnectionOptions): Promise<string> {
  const { localUrl, readConfiguration } = await import('#config');
  try {
    const { settings } = readConfiguration({ config });
    return localUrl(listener === 'admin' ? settings.admin.listen : settings.listen);
  } catch (error) {
    // A caller or an approver seldom has the gateway's file, and never its secrets.
    if (error instanceof Error) error.message += '\nWith --url, this command needs no configuration.';
    throw error;
  }
}
