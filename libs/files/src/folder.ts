import { randomUUID } from 'node:crypto';
import { link, mkdir, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileStorage } from './storage.js';

const ID_FILE = 'folder-id';

/** Keeps files in a folder, which is made when it is first needed. */
export class Folder implements FileStorage {
  constructor(private readonly path: string) {}

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await mkdir(this.path, { recursive: true });
    const file = await open(join(this.path, name), 'w');
    try {
      await file.writeFile(bytes);
      // The result that names the file will be durable, so the file must be.
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  async get(name: string, into: Buffer): Promise<Buffer> {
    const file = await open(join(this.path, name));
    try {
      let size = 0;
      for (let read = -1; read !== 0 && size < into.length; size += read)
        ({ bytesRead: read } = await file.read(into, size, into.length - size));
      return into.subarray(0, size);
    } finally {
      await file.close();
    }
  }

  delete(name: string): Promise<void> {
    return rm(join(this.path, name), { force: true });
  }

  /** A path says nothing of which disk it is on, so the first process to come leaves a random id in the folder. */
  async identify(): Promise<string> {
    const id = randomUUID();
    await this.put(id, Buffer.from(id));
    // Of several processes that start at once, only one can make the link, and none can read it half written.
    await link(join(this.path, id), join(this.path, ID_FILE)).catch(() => undefined);
    await this.delete(id);
    return readFile(join(this.path, ID_FILE), 'utf8');
  }
}
