import { randomBytes, randomUUID } from 'node:crypto';
import { addAbortSignal, PassThrough, pipeline } from 'node:stream';
import { authenticatedId, isSameCaller, MemoryBudget, storedBytesOf, TercetError, timePosition } from '#core';
import type { CallerIdentity, FileStream, Listed, Secrets, Store } from '#core';
import { CHUNK_BYTES, chunkBuffer, chunkName, decryptChunk, encryptChunks, KEY_BYTES } from './chunks.js';
import type { FileStorage } from './storage.js';

export interface FilesOptions {
  readonly storage: FileStorage;
  readonly store: Store;
  readonly secrets: Secrets;
  /** `tasks.encrypt` */
  readonly encrypt: boolean;
  /** `limits.storedBytes` */
  readonly storedBytes: number;
  readonly publicUrl: string;
}

/** What the store has of a file. This, the keys and the indexes below are part of the stored format. */
export interface FileRecord {
  readonly id: string;
  readonly caller: CallerIdentity;
  readonly taskId: string;
  /** The claim of the run that wrote it, until its task is known to need it. */
  readonly claim?: string;
  /** It grows before each chunk is written, so it covers all that is in the storage, even after a crash. */
  readonly size: number;
  /** When it was begun, or its task was last known to need it. */
  readonly since: number;
  /** Sealed under `tasks.encrypt`. */
  readonly details: Details | string;
}

type Details = Readonly<{ key: string; mediaType: string; name?: string }>;

interface WriteOptions {
  readonly signal: AbortSignal;
  /** Repeats a change to the store until it is there to take it. */
  readonly retrying: <T>(change: () => Promise<T>) => Promise<T>;
}

/** The file that a link leads to. */
export interface Download extends Pick<FileRecord, 'id' | 'caller' | 'size'>, Omit<Details, 'key'> {
  /** The bytes from `start` up to but not including `end`. Each piece is valid only until the next is asked for. */
  read(start: number, end: number, signal: AbortSignal): AsyncGenerator<Buffer, void>;
}

const fileKey = (id: string) => `file/${id}`;
const taskIndex = (taskId: string) => `files/task/${taskId}`;
const INDEXES = { unconfirmed: 'files/unconfirmed', confirmed: 'files/confirmed' };

const DETAILS_PURPOSE = 'files';
const LINK_PURPOSE = 'file-links';
const LINK_LIFETIME_MS = 15 * 60_000;
const PAGE_SIZE = 200;

/** Uploads and downloads wait for room, apart from each other: a stream that is being stored may be a download. */
const uploads = MemoryBudget.ofHeap(1 / 16);
const downloads = MemoryBudget.ofHeap(1 / 16);

/** The files of results: their bytes in the storage, their records and quota in the store, and links to them. */
export class Files {
  constructor(private readonly options: FilesOptions) {}

  /**
   * Stores a stream. If that fails, nothing of it is left.
   * @throws TercetError `quota_exceeded`
   */
  async write(
    { body, name, mediaType }: FileStream,
    owner: Pick<FileRecord, 'caller' | 'taskId' | 'claim'>,
    { signal, retrying }: WriteOptions,
  ): Promise<FileRecord> {
    const { storage, store, secrets, encrypt } = this.options;
    const key = randomBytes(KEY_BYTES);
    const plain = { key: key.toString('base64url'), mediaType, name };
    const details = encrypt ? secrets.seal(DETAILS_PURPOSE, plain) : plain;
    let file: FileRecord = { id: randomUUID(), ...owner, size: 0, since: store.now(), details };

    const release = await uploads.reserve(authenticatedId(owner.caller), CHUNK_BYTES, { signal });
    // A source cannot be made to stop waiting, so it is read through a stream that can.
    const source = addAbortSignal(signal, new PassThrough({ objectMode: true, highWaterMark: 1 }));
    pipeline(body, source, () => undefined);
    try {
      await retrying(() => store.update(fileKey(file.id), () => indexed(file)));
      for await (const { index, size, encrypted } of encryptChunks(source, key)) {
        file = await retrying(() => this.grow(file.id, index * CHUNK_BYTES + size));
        await storage.put(chunkName(file.id, index), encrypted, signal);
      }
      // The run may have lost its task, and the file been removed, before the last chunk arrived.
      return await retrying(() => this.grow(file.id, file.size));
    } catch (error) {
      // If this fails too, the record stays, and whoever checks unconfirmed files removes it.
      await this.remove(file).catch(() => undefined);
      throw error;
    } finally {
      source.destroy();
      release?.();
    }
  }

  /** Gives a file to another task of its caller's. Says whether that caller has such a file. */
  async move(id: string, { caller, taskId }: Pick<FileRecord, 'caller' | 'taskId'>): Promise<boolean> {
    const { store } = this.options;
    const { applied } = await store.update<FileRecord>(fileKey(id), (file) =>
      file && isSameCaller(file.caller, caller)
        ? indexed({ ...file, taskId, since: store.now(), claim: undefined })
        : undefined,
    );
    return applied;
  }

  /** Records that a file's task needs it, unless it has moved to another meanwhile. */
  async confirm({ id, taskId }: FileRecord, since: number): Promise<void> {
    await this.options.store.update<FileRecord>(fileKey(id), (file) =>
      file?.taskId === taskId ? indexed({ ...file, since, claim: undefined }) : undefined,
    );
  }

  /** Removes a file, unless it has moved meanwhile. The bytes go first, since only the record says where they are. */
  async remove(seen: FileRecord): Promise<void> {
    const { storage, store } = this.options;
    const { id, taskId, size } = (await store.get<FileRecord>(fileKey(seen.id)))?.value ?? seen;
    if (taskId !== seen.taskId) return;
    for (let index = 0; index * CHUNK_BYTES < size; index++) await storage.delete(chunkName(id, index));
    await store.update<FileRecord>(
      fileKey(id),
      (file) => file && { remove: true, also: [storedBytesOf(file.caller, -file.size)] },
    );
  }

  ofTask(taskId: string): AsyncGenerator<FileRecord> {
    return this.scan(taskIndex(taskId));
  }

  /** The files whose `since` is before a time. */
  before(time: number, which: keyof typeof INDEXES): AsyncGenerator<FileRecord> {
    return this.scan(INDEXES[which], timePosition(time));
  }

  /** See {@link FileStorage.identify}. */
  identify(): Promise<string> {
    return this.options.storage.identify();
  }

  /** A URL from which anyone can download the file, for a short while. */
  linkTo(id: string): string {
    const { publicUrl, secrets, store } = this.options;
    const expiresAt = Math.floor(store.now() + LINK_LIFETIME_MS);
    return `${publicUrl}/files/${secrets.seal(LINK_PURPOSE, [id, expiresAt])}`;
  }

  /**
   * @param token The last segment of a link.
   * @throws TercetError `not_found` or `expired`
   */
  async open(token: string): Promise<Download> {
    const { store, secrets } = this.options;
    const [id, expiresAt] = (secrets.open(LINK_PURPOSE, token) ?? []) as [string?, number?];
    if (expiresAt !== undefined && store.now() > expiresAt)
      throw new TercetError('expired', 'This link has expired. Read its task again, for a new one.');
    const file = id === undefined ? undefined : (await store.get<FileRecord>(fileKey(id)))?.value;
    if (!file)
      throw new TercetError('not_found', 'There is no such file. A file is kept as long as its task.');

    const { key, name, mediaType } = this.detailsOf(file);
    const read = this.read.bind(this, file, Buffer.from(key, 'base64url'));
    return { id: file.id, caller: file.caller, size: file.size, name, mediaType, read };
  }

  /** @throws Error if they are sealed under a secret that this process lacks. */
  detailsOf({ details }: FileRecord): Details {
    const opened =
      typeof details === 'string' ? this.options.secrets.open(DETAILS_PURPOSE, details) : details;
    if (!opened) throw new Error('No secret of this process decrypts a stored file.');
    return opened as Details;
  }

  private async *read(file: FileRecord, key: Buffer, start: number, end: number, signal: AbortSignal) {
    const { storage } = this.options;
    // New buffers of this size would pile up between collections. Weak, since a download that waits has no room reserved.
    let reused: WeakRef<Buffer> | undefined;
    for (let index = Math.floor(start / CHUNK_BYTES); index * CHUNK_BYTES < end; index++) {
      const offset = index * CHUNK_BYTES;
      const release = await downloads.reserve(authenticatedId(file.caller), 2 * CHUNK_BYTES, { signal });
      try {
        signal.throwIfAborted();
        const buffer = reused?.deref() ?? chunkBuffer(file.size);
        reused = new WeakRef(buffer);
        const chunk = decryptChunk(await storage.get(chunkName(file.id, index), buffer), key, index);
        yield chunk.subarray(Math.max(start - offset, 0), end - offset);
      } finally {
        release?.();
      }
    }
  }

  private async grow(id: string, size: number): Promise<FileRecord> {
    const { store, storedBytes } = this.options;
    const { stored, refusedBy } = await store.update<FileRecord>(fileKey(id), (file) => {
      if (!file || file.size === size) return undefined;
      const quota = storedBytesOf(file.caller, size - file.size, storedBytes);
      return { ...indexed({ ...file, size }), also: [quota] };
    });
    if (refusedBy) {
      const limit = `${storedBytes} bytes stored in tasks and their files (limits.storedBytes)`;
      throw new TercetError('quota_exceeded', `It is past your limit of ${limit}.`);
    }
    if (!stored) throw new Error('The file was removed while it was being written.');
    return stored.value;
  }

  private async *scan(index: string, below?: string): AsyncGenerator<FileRecord> {
    let page: Listed<FileRecord>[] = [];
    do {
      page = await this.options.store.range(index, { above: page.at(-1)?.position, below, limit: PAGE_SIZE });
      for (const { value } of page) yield value;
    } while (page.length === PAGE_SIZE);
  }
}

function indexed(file: FileRecord) {
  const byTime = file.claim === undefined ? INDEXES.confirmed : INDEXES.unconfirmed;
  const indexes = { [taskIndex(file.taskId)]: file.id, [byTime]: `${timePosition(file.since)}.${file.id}` };
  return { value: file, indexes };
}
