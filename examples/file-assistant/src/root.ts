import { constants, type Stats } from 'node:fs';
import { lstat, open, readdir, realpath, stat, type FileHandle } from 'node:fs/promises';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { ToolError } from 'tercet';

export interface Entry {
  /** Relative to the root, with forward slashes: the only form that a caller ever sees. */
  readonly path: string;
  /** The real place on disk. */
  readonly location: string;
  readonly type: 'file' | 'directory';
  readonly size: number;
  readonly modified: Date;
}

const isHidden = (name: string) => name.startsWith('.');

/**
 * The one folder that the tools may read, and their only way to the disk. Whatever is outside it, hidden
 * (`.env`, `.git`) or not a plain file looks exactly like something that does not exist.
 */
export class Root {
  private constructor(private readonly top: Entry) {}

  static async at(folder: string): Promise<Root> {
    const top = await realpath(folder).then(
      async (location) => toEntry('.', location, await stat(location)),
      () => undefined,
    );
    if (top?.type !== 'directory') throw new Error(`${folder} is not a folder. Set FILES_ROOT to one.`);
    return new Root(top);
  }

  /** Looks up a path that a caller gave. */
  async find(path: string, type?: Entry['type']): Promise<Entry> {
    const shown = JSON.stringify(path);
    const names = posix.normalize(path).split('/');
    if (isAbsolute(path) || names.includes('..')) {
      throw new ToolError(
        'The path leaves the root folder. Give one relative to it, such as "docs/notes.txt".',
      );
    }
    // One name at a time, so that a path cannot leave by one link and come back by another.
    let entry: Entry | undefined = this.top;
    for (const name of names) {
      if (entry && name !== '' && name !== '.') entry = await this.child(entry, name);
    }
    if (!entry) throw new ToolError(`${shown} was not found. Use list_directory to see what there is.`);
    if (type && entry.type !== type) {
      const tool = entry.type === 'file' ? 'preview_file' : 'list_directory';
      throw new ToolError(`${shown} is a ${entry.type}. Use ${tool} for it.`);
    }
    return entry;
  }

  /** What a directory holds, in order of name. */
  async list(directory: Entry): Promise<Entry[]> {
    const names = await readdir(directory.location).catch(() => unreadable(directory));
    const entries = await Promise.all(names.sort().map((name) => this.child(directory, name)));
    return entries.filter((entry) => entry !== undefined);
  }

  /** Every file below an entry. Links are passed over, so no file comes twice and no loop is entered. */
  async *walk(start: Entry, signal: AbortSignal, skip: readonly string[] = []): AsyncGenerator<Entry> {
    signal.throwIfAborted();
    if (start.type === 'file') {
      yield start;
      return;
    }
    for (const entry of await this.list(start).catch(() => [])) {
      const name = posix.basename(entry.path);
      const isLink = entry.location !== join(start.location, name);
      if (!isLink && !skip.includes(name)) yield* this.walk(entry, signal, skip);
    }
  }

  /** Opens a file for `use`, and closes it afterwards. */
  async read<Result>(file: Entry, use: (handle: FileHandle) => Promise<Result>): Promise<Result> {
    // If a link or a pipe has taken the file's place since it was found, neither follow it nor wait for it.
    const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    const handle = await open(file.location, flags).catch(() => unreadable(file));
    try {
      return await use(handle);
    } finally {
      await handle.close();
    }
  }

  private async child(parent: Entry, name: string): Promise<Entry | undefined> {
    if (isHidden(name) || name.includes(sep)) return undefined;
    try {
      const location = await realpath(join(parent.location, name));
      const inside = relative(this.top.location, location);
      // A way out of the root starts with "..", so it counts as hidden too.
      if (isAbsolute(inside) || inside.split(sep).some(isHidden)) return undefined;
      return toEntry(posix.join(parent.path, name), location, await lstat(location));
    } catch {
      return undefined;
    }
  }
}

function toEntry(path: string, location: string, stats: Stats): Entry | undefined {
  if (!stats.isFile() && !stats.isDirectory()) return undefined;
  return {
    path,
    location,
    type: stats.isFile() ? 'file' : 'directory',
    size: stats.size,
    modified: stats.mtime,
  };
}

/** The system's own message would give the absolute path away. */
function unreadable({ path }: Entry): never {
  throw new ToolError(`${JSON.stringify(path)} cannot be read.`);
}
