import { SetupError } from '#core';
import type {
  EncodedJson,
  Json,
  Listed,
  LogPage,
  Range,
  Secrets,
  Store,
  Stored,
  Update,
  Updater,
} from '#core';
import { andThen } from '../and-then.js';
import { encryptedIndex, taskKey } from '../model/keys.js';
import type { TaskRecord } from '../model/record.js';

/* `tasks.encrypt`. The names here, and the shape of an `EncryptedTask`, are part of the stored format. */

const PURPOSE = 'tasks';
const ID_PURPOSE = 'secret-ids';
/** The ids of all secrets that have encrypted tasks in this store. */
const SECRET_IDS_KEY = 'encryption/secret-ids';

/** A record as it is stored: what finds and schedules a task is readable, and the rest is in `encrypted`. */
type EncryptedTask = TaskRecord & { readonly encrypted?: string };

/**
 * The store as the engine sees it, with tasks in plain text. It decrypts whatever is encrypted, even where `encrypt`
 * is off, since other replicas may have it on, or have had.
 *
 * @throws SetupError if stored tasks need a secret that is not among these.
 */
export async function withEncryption(store: Store, secrets: Secrets, encrypt: boolean): Promise<Store> {
  const cipher = new TaskCipher(secrets, encrypt);
  await checkSecrets(store, cipher);
  const decrypted = <T, S extends Stored<T>>(stored: S): S => {
    const value = cipher.decrypt(stored.value);
    return value === stored.value ? stored : { ...stored, value };
  };
  const decryptEntries = <T>(entries: T[]) => entries.map((entry) => cipher.decryptEntry(entry));

  return {
    get: <T>(key: string) => store.get<T>(key).then((stored) => stored && decrypted(stored)),
    update<T>(key: string, change: Updater<T>, lastSeen?: Stored<T> | 'absent') {
      if (!key.startsWith(taskKey(''))) return store.update(key, change, lastSeen);
      const encrypted = (update?: Update<T>) =>
        update && (cipher.encrypt(update as Update<TaskRecord>) as Update<T>);
      return store
        .update<T>(key, (current) => andThen(change(cipher.decrypt(current)), encrypted), lastSeen)
        .then((updated) => ({ ...updated, stored: updated.stored && decrypted(updated.stored) }));
    },
    async range<T>(index: string, range: Range): Promise<Listed<T>[]> {
      return (await store.range<T>(index, range)).map(decrypted);
    },
    log: <T>(key: string, skip?: number, limit?: number) =>
      store.log<T>(key, skip, limit).then(decryptEntries),
    async logPage<T>(key: string, skip: number, bytes: number): Promise<LogPage<T>> {
      const { entries, nextBytes } = await store.logPage<T>(key, skip, bytes);
      return { entries: decryptEntries(entries), nextBytes };
    },
    // A task is only ever written through `update`.
    commit: (changes) => store.commit(changes),
    count: (index, bounds) => store.count(index, bounds),
    subscribe: (channel, listener) => store.subscribe(channel, listener),
    queue: (name) => store.queue(name),
    presence: store.presence,
    losses: store.losses,
    now: () => store.now(),
    formatVersion: store.formatVersion,
    raiseFormat: () => store.raiseFormat(),
    ping: () => store.ping(),
    close: () => store.close(),
  };
}

async function checkSecrets(store: Store, { secretIds, writesWith }: TaskCipher): Promise<void> {
  const { stored } = await store.update<string[]>(SECRET_IDS_KEY, (used = []) =>
    writesWith === undefined || used.includes(writesWith) ? undefined : { value: [...used, writesWith] },
  );
  for (const id of stored?.value.filter((used) => !secretIds.includes(used)) ?? []) {
    const tasks = await store.count(encryptedIndex(id));
    if (tasks === 0) continue;
    throw new SetupError(
      `Stored tasks (${tasks}) are encrypted under a secret that is not in "secrets". Put it back, after the ` +
        'newest. It can go once those tasks have ended and passed tasks.retention.',
    );
  }
}

class TaskCipher {
  /** Name the secrets, newest first, without giving them away. */
  readonly secretIds: readonly string[];
  /** The id of the secret that encrypts, unless `tasks.encrypt` is off. */
  readonly writesWith?: string;

  constructor(
    private readonly secrets: Secrets,
    encrypt: boolean,
  ) {
    this.secretIds = secrets.keys(ID_PURPOSE).map((key) => key.toString('hex', 0, 8));
    this.writesWith = encrypt ? this.secretIds[0] : undefined;
  }

  encrypt(update: Update<TaskRecord>): Update<EncryptedTask> {
    const { writesWith } = this;
    if (writesWith === undefined || 'remove' in update) return update;
    // The two digests would let a reader of the store check guesses at the input.
    const {
      caller,
      progress,
      waiting,
      questions,
      error,
      openSteps,
      approvedBy,
      heldInput,
      fingerprint,
      ...task
    } = update.value;
    const { claims, ...identity } = caller;
    const payload = {
      claims,
      progress,
      waiting,
      questions,
      error,
      openSteps,
      approvedBy,
      heldInput,
      fingerprint,
    };
    return {
      ...update,
      value: {
        ...task,
        caller: identity,
        // Whoever assigns tasks to tenants only asks whether there is one.
        fingerprint: fingerprint && '',
        encryptedWith: [...new Set([...(task.encryptedWith ?? []), writesWith])],
        encrypted: this.seal(payload),
      },
      indexes: { ...update.indexes, [encryptedIndex(writesWith)]: task.id },
      append: update.append?.map((entry) => this.seal(entry)),
    };
  }

  /** Gives any other value as it is. */
  decrypt<T>(value: T): T {
    if ((value as Partial<EncryptedTask> | null | undefined)?.encrypted === undefined) return value;
    const { encrypted = '', ...task } = value as EncryptedTask;
    // Its log may need more secrets than its record. Failing here keeps a worker from claiming what it cannot load.
    if (task.encryptedWith?.some((id) => !this.secretIds.includes(id))) throw missingSecret();
    const { claims, ...payload } = this.open(encrypted) as Partial<TaskRecord & TaskRecord['caller']>;
    return { ...task, ...payload, caller: { ...task.caller, claims } } as T;
  }

  /** An entry of a log is an object, unless it is encrypted. */
  decryptEntry<T>(entry: T): T {
    return typeof entry === 'string' ? (this.open(entry) as T) : entry;
  }

  private seal(value: unknown): string {
    return this.secrets.seal(PURPOSE, value as Json | EncodedJson);
  }

  private open(sealed: string): unknown {
    const value = this.secrets.open(PURPOSE, sealed);
    if (value === undefined) throw missingSecret();
    return value;
  }
}

function missingSecret(): Error {
  return new Error(
    'No secret of this process decrypts a stored task. Give every replica the same "secrets".',
  );
}
