import type { Processor } from 'bullmq';
import pg from 'pg';
import { FORMAT_VERSION, type EncodedChange, type Query, type Row } from '../driver.js';
import { ServerClock } from '../server/clock.js';
import type { QueueWorker } from '../server/consumer.js';
import { monotonicNow, WRITE_DEADLINE_MS } from '../timing.js';
import { Connector } from './connector.js';
import { migrate } from './migrate.js';
import { Queues } from './queues.js';
import { Round, type Outcome } from './rounds.js';
import type { Target } from './target.js';

/** One listens, and the others are shared by all queues. */
const QUEUE_CONNECTIONS = 4;

const OPEN_TIMEOUT_MS = 30_000;

/** What a server answers once it is no longer the primary, or has lost the schema's functions or tables. */
const GONE = new Set(['25006', '42883', '42P01']);

/** What outlives a client. */
export interface Seen {
  /** The highest version of the format. A store that was emptied or rolled back is raised to it again. */
  format: number;
}

/** The connections to one server, and the state that goes with them. After a failure it is replaced, never reused. */
export class Client {
  readonly clock = new ServerClock();
  readonly queues: Queues;
  private channel = '';
  private listening?: Promise<unknown>;
  /** A commit whose wait for a standby is canceled is reported as a success, with only a warning to tell. */
  private warning?: string;

  /** @param check Runs first, since behind the wrong pooler our settings would stay on connections that others use. */
  static async open(
    target: Target,
    seen: Seen,
    check?: (writer: pg.Client, reader: pg.Client) => Promise<void>,
  ): Promise<Client> {
    const { connector, first: writer } = await Connector.findPrimary(target);
    const timer = setTimeout(() => connector.close(), OPEN_TIMEOUT_MS);
    try {
      const reader = await connector.connect();
      await check?.(writer, reader);
      await Promise.all([writer, reader].map((connection) => connector.configure(connection, 'synced')));
      await migrate(writer, target.schema);
      await writer.query(`SET lock_timeout = ${WRITE_DEADLINE_MS}`);
      const client = new Client(connector, writer, reader, seen);
      await client.readState();
      return client;
    } catch (error) {
      connector.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private constructor(
    private readonly connector: Connector,
    private readonly writer: pg.Client,
    private readonly reader: pg.Client,
    private readonly seen: Seen,
  ) {
    this.queues = new Queues(connector.pool(QUEUE_CONNECTIONS));
    writer.on('notice', ({ message }) => {
      if (message?.includes('synchronous replication')) this.warning = message;
    });
  }

  /** @param deadline The `monotonicNow` time after which nothing is applied. */
  async commit(commits: readonly (readonly EncodedChange[])[], deadline: number): Promise<Row[]> {
    const rounds = Round.split(commits);
    const sent = monotonicNow();
    const [result] = await this.write<{ time: number; outcomes: Outcome[] }>('SELECT commit_rounds($1, $2)', [
      JSON.stringify(rounds),
      this.clock.toServerTime(deadline),
    ]);
    const { time, outcomes } = result as NonNullable<typeof result>;
    this.clock.observe(time, sent);
    return outcomes.flatMap((outcome, i) => rounds[i]?.rows(outcome) ?? []);
  }

  read(queries: readonly Query[]): Promise<Row[]> {
    return firstColumn(this.reader, 'SELECT read_rows($1)', [JSON.stringify(queries)]);
  }

  lease(id: string, description: string): Promise<unknown> {
    return this.write('SELECT lease($1, $2)', [id, description]);
  }

  removeLeases(ids: readonly string[]): Promise<unknown> {
    return this.write('DELETE FROM leases WHERE id = ANY ($1)', [ids]);
  }

  async raiseFormat(format = FORMAT_VERSION): Promise<void> {
    await this.write('UPDATE tercet SET format = greatest(format, $1)', [format]);
    this.seen.format = Math.max(this.seen.format, format);
  }

  /** Starts to hear the messages of every channel, if it does not yet. */
  listen(onMessage: (channel: string, message: string) => void): Promise<unknown> {
    if (this.listening) return this.listening;
    const pieces: Buffer[] = [];
    this.reader.on('notification', ({ payload = '' }) => {
      const [remaining, piece = ''] = payload.split(' ');
      pieces.push(Buffer.from(piece, 'base64'));
      if (remaining !== '0') return;
      const lines = Buffer.concat(pieces.splice(0)).toString().split('\n');
      for (let i = 1; i < lines.length; i += 2) onMessage(lines[i - 1] ?? '', lines[i] ?? '');
    });
    return (this.listening = this.reader.query(`LISTEN ${pg.escapeIdentifier(this.channel)}`));
  }

  async probe(): Promise<boolean> {
    const [[more]] = await Promise.all([this.write<boolean>('SELECT sweep()'), this.readState()]);
    return more === true;
  }

  isUnusable(error: unknown): boolean {
    const { code = '', message } = error as pg.DatabaseError;
    // pg has no code for a query on a connection that has ended.
    return this.warning !== undefined || GONE.has(code) || message.endsWith('is not queryable');
  }

  onEnd(listener: (problem: string) => void): void {
    const onError = ({ message }: Error) => listener(`A connection to PostgreSQL was lost: ${message}`);
    this.writer.on('error', onError);
    this.reader.on('error', onError);
    this.queues.onError(onError);
  }

  worker(queue: string, process: Processor, concurrency: number): QueueWorker {
    return this.queues.worker(queue, process, concurrency);
  }

  close(): void {
    this.queues.close();
    this.connector.close();
  }

  private async write<T>(text: string, values: unknown[] = []): Promise<T[]> {
    const rows = await firstColumn<T>(this.writer, text, values);
    if (this.warning) throw new Error(`No standby confirmed a commit: ${this.warning}`);
    return rows;
  }

  private async readState(): Promise<void> {
    const sent = monotonicNow();
    const select = 'SELECT json_build_array(now_ms(), channel, format) FROM tercet';
    const [[time, channel, format]] = (await firstColumn(this.reader, select)) as [[number, string, number]];
    this.clock.observe(time, sent);
    // Another process has made the schema anew, and its messages go elsewhere.
    if (this.channel && this.channel !== channel) this.close();
    this.channel = channel;
    if (format < this.seen.format) await this.raiseFormat(this.seen.format);
    this.seen.format = Math.max(this.seen.format, format);
  }
}

/** A statement is prepared under its own text, which is short enough to be its name. */
async function firstColumn<T>(connection: pg.Client, text: string, values: unknown[] = []): Promise<T[]> {
  const { rows } = await connection.query<[T]>({ name: text, text, values, rowMode: 'array' });
  return rows.map(([value]) => value);
}
