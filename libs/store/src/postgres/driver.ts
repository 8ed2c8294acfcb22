import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { SetupError } from '#core';
import { charactersOf, isRemoval } from '../driver.js';
import type { Driver, DriverContext, EncodedChange, Job, Query, Row, StoreOptions } from '../driver.js';
import { ServerDriver } from '../server/driver.js';
import { monotonicNow, WRITE_DEADLINE_MS } from '../timing.js';
import { Client } from './client.js';
import { SerialBatcher } from './serial-batcher.js';
import { checkServer, explainFailure } from './server-check.js';
import { parseTarget, type Target } from './target.js';

type Changes = readonly EncodedChange[];

/** An entry of a B-tree takes 2704 bytes. A longer one would fail its whole batch, with other callers' commits in it. */
const MAX_POSITION = 2640;

export async function openDriver(options: StoreOptions, context: DriverContext): Promise<Driver> {
  const target = parseTarget(options.location);
  const seen = { format: 0 };
  const first = await Client.open(target, seen, (writer, reader) =>
    checkServer(writer, reader, options),
  ).catch((error: unknown) => {
    throw new SetupError(
      `Cannot open the store at ${target.label}: ${explainFailure(error as Error, target)}.`,
    );
  });
  return new PostgresDriver(target, context, first, () => Client.open(target, seen));
}

class PostgresDriver extends ServerDriver<Client> implements Driver {
  private readonly reads = new SerialBatcher<Query, Row>((queries) =>
    this.reconnector.use((client) => client.read(queries)),
  );
  private readonly commits = new SerialBatcher<Changes, Row>(
    (commits) => this.reconnector.use((client) => this.apply(commits, client)),
    charactersOf,
  );
  private readonly jobs = new SerialBatcher<Job, unknown>(async (jobs) => {
    await this.reconnector.use((client) => client.queues.add(jobs));
    return [];
  });
  private isListening = false;

  constructor(target: Target, context: DriverContext, first: Client, reopen: () => Promise<Client>) {
    super(context, first, reopen, ['postgres/heartbeat', target]);
    this.reconnector.start(first);
  }

  commit(changes: Changes): Promise<Row> {
    if (changes.some(hasLongPosition))
      throw new TypeError(`A position in an index is longer than ${MAX_POSITION} characters.`);
    return this.commits.add(changes);
  }

  read(query: Query): Promise<Row> {
    return this.reads.add(query);
  }

  subscribe(): Promise<unknown> {
    this.isListening = true;
    return this.reconnector.use((client) => this.listen(client));
  }

  /** All messages come over one channel of PostgreSQL's, and those without a listener are dropped here. */
  unsubscribe(): void {}

  /** The queue's connections do not wait for the disk, as a lost delivery is only repeated. A later commit does. */
  async enqueue(job: Job): Promise<unknown> {
    await this.jobs.add(job);
    return this.commit([]);
  }

  protected async flush(): Promise<void> {
    await this.jobs.idle();
    await Promise.all([this.reads.idle(), this.commits.idle()]);
  }

  protected resubscribe(client: Client): Promise<unknown> | undefined {
    return this.isListening ? this.listen(client) : undefined;
  }

  private async apply(commits: Changes[], client: Client): Promise<(Row | Error)[]> {
    const deadline = monotonicNow() + WRITE_DEADLINE_MS;
    try {
      return await this.applyOrFreeRoom(commits, client, deadline);
    } catch (error) {
      // Unless PostgreSQL itself refused them, the commits may still arrive. Reject only once the deadline rules that out.
      if (!(error instanceof pg.DatabaseError)) await sleep(Math.max(deadline - monotonicNow(), 0));
      throw error;
    }
  }

  /** On a full disk, commits that only remove must not fail with those beside them, or it would stay full. */
  private async applyOrFreeRoom(
    commits: Changes[],
    client: Client,
    deadline: number,
  ): Promise<(Row | Error)[]> {
    try {
      return await client.commit(commits, deadline);
    } catch (error) {
      const removals = commits.filter(isRemoval);
      const isMixed = removals.length > 0 && removals.length < commits.length;
      if (!isMixed || !(error instanceof pg.DatabaseError)) throw error;
      const rows = await client.commit(removals, deadline);
      const failure = this.context.health.recordFailure(new Error(error.message));
      return commits.map((changes) => rows[removals.indexOf(changes)] ?? failure);
    }
  }

  private listen(client: Client): Promise<unknown> {
    return client.listen((channel, message) => this.context.onMessage(channel, message));
  }
}

function hasLongPosition(change: EncodedChange): boolean {
  if (change.op !== 'put' || change.indexes.length <= MAX_POSITION) return false;
  return change.indexes.split('\n').some((line, i) => i % 2 === 1 && line.length > MAX_POSITION);
}
