import { isFinal, isStoredFile, streamOf, TercetError } from '#core';
import { identityOf, type CallerIdentity, type Part } from '#core';
import type { FileRecord, Files } from '#files';
import type { Clock } from '../clock.js';
import type { LogBody } from '../model/log.js';
import type { TaskRecord } from '../model/record.js';
import type { StoreFormat } from './format.js';
import { retryOutages } from './outage.js';
import type { TaskRepository } from './repository.js';

export interface TaskFilesOptions {
  readonly files: Files;
  readonly format: StoreFormat;
  readonly tasks: TaskRepository;
  readonly clock: Clock;
  /** `tasks.retention` */
  readonly retentionMs: number;
}

/** What is needed of the run whose result has files. */
interface FileOwner {
  readonly id: string;
  readonly call: { readonly origin: { readonly caller: CallerIdentity } };
  readonly writer: { readonly token: string };
  readonly signal: AbortSignal;
  claim(): Promise<void>;
}

export interface TaskFile {
  readonly name?: string;
  readonly mediaType: string;
  readonly size: number;
  /** A new link to it. */
  readonly url?: string;
}

/** Ties files to tasks: each is kept for as long as the task that needs it, and no longer. */
export class TaskFiles {
  constructor(private readonly options: TaskFilesOptions) {}

  /**
   * Stores the streams among these parts, and takes over the files that they have from the caller's other tasks,
   * which may be removed sooner. The call becomes a task, if it is not one yet.
   */
  async keep(run: FileOwner, parts: readonly Part[]): Promise<Part[]> {
    const kept: Part[] = [];
    try {
      // A call that has been answered as canceled must not become a task afterwards.
      run.signal.throwIfAborted();
      await run.claim();
      run.signal.throwIfAborted();
      for (const part of parts) kept.push(await this.keepPart(run, part));
      return kept;
    } catch (error) {
      for (const part of parts) streamOf(part)?.body.destroy();
      if (!(error instanceof TercetError) || error.code !== 'quota_exceeded') throw error;
      throw new TercetError(error.code, `The tool ran, but its file could not be kept. ${error.message}`);
    }
  }

  /** Gives a retry the files of the steps that it inherits, as it may outlast the task that failed. */
  async handOver({ id: taskId, caller }: TaskRecord, inherited: readonly LogBody[]): Promise<void> {
    const owner = { caller: identityOf(caller), taskId };
    const parts = inherited.flatMap((entry) => (entry.type === 'step' ? (entry.parts ?? []) : []));
    for (const { fileId } of parts.filter(isStoredFile)) await this.options.files.move(fileId, owner);
  }

  /** The files that a task keeps, without those that its run is still writing. */
  async list({ id, claim }: TaskRecord): Promise<TaskFile[]> {
    const { files } = this.options;
    const listed = [];
    for await (const file of files.ofTask(id)) {
      if (claim && file.claim === claim.token) continue;
      const { name, mediaType } = files.detailsOf(file);
      listed.push({ name, mediaType, size: file.size, url: files.linkTo(file.id) });
    }
    return listed;
  }

  async removeOf(taskId: string): Promise<void> {
    const { files } = this.options;
    for await (const file of files.ofTask(taskId)) await files.remove(file);
  }

  /** Removes the files of runs that ended without a result, and of tasks that are gone. Any process may, at any time. */
  async sweep(): Promise<void> {
    const { files, clock, retentionMs } = this.options;
    for await (const file of files.before(clock.now(), 'unconfirmed')) await this.check(file);
    for await (const file of files.before(clock.now() - retentionMs, 'confirmed')) await this.check(file);
  }

  private async keepPart(run: FileOwner, part: Part): Promise<Part> {
    const { files, format, clock } = this.options;
    const { signal } = run;
    const owner = { caller: identityOf(run.call.origin.caller), taskId: run.id };
    const retrying = <T>(change: () => Promise<T>) => retryOutages(clock, signal, change);
    if (isStoredFile(part)) {
      // An id that names no file of the caller's, such as one from another gateway, must never be given a link.
      const isOwn = await retrying(() => files.move(part.fileId, owner));
      return isOwn ? { ...part, uri: '' } : { ...part, fileId: undefined };
    }

    const stream = streamOf(part);
    if (!stream) return part;
    await retrying(() => format.raise());
    const file = await files.write(stream, { ...owner, claim: run.writer.token }, { signal, retrying });
    const { name, mediaType } = stream;
    return { type: 'link', uri: '', name, mediaType, size: file.size, fileId: file.id };
  }

  private async check(file: FileRecord): Promise<void> {
    const { files, tasks, clock } = this.options;
    const task = (await tasks.find(file.taskId))?.value;
    if (file.claim !== undefined && file.claim === task?.claim?.token) return;
    if (!task || (file.claim !== undefined && !(await this.isInResult(file, task))))
      return files.remove(file);
    // The next check comes when the task's retention may have passed.
    const since = isFinal(task.state) ? task.changedAt : clock.now();
    if (file.claim !== undefined || since !== file.since) await files.confirm(file, since);
  }

  private async isInResult({ id }: FileRecord, task: TaskRecord): Promise<boolean> {
    const { result } = await this.options.tasks.snapshot(task);
    return result?.parts.some((part) => isStoredFile(part) && part.fileId === id) ?? false;
  }
}
