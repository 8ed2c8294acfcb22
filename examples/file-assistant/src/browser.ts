import { IsInt, IsString, Max, MaxLength, Min } from 'class-validator';
import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { Field, Tool, Toolset } from 'tercet';
import { Root } from './root.js';

export class ListInput {
  @Field('The directory, relative to the root folder.')
  @IsString()
  @MaxLength(1024)
  path = '.';

  @Field('How many entries to skip.')
  @IsInt()
  @Min(0)
  offset = 0;

  @Field('The most entries to return.')
  @IsInt()
  @Min(1)
  @Max(1000)
  limit = 200;
}

export class PreviewInput {
  @Field({ description: 'The file, relative to the root folder.', examples: ['README.md'] })
  @IsString()
  @MaxLength(1024)
  path!: string;

  @Field('The byte to start at.')
  @IsInt()
  @Min(0)
  offset = 0;

  @Field('The most bytes to return.')
  @IsInt()
  @Min(4)
  @Max(65_536)
  max_bytes = 1024;
}

@Toolset()
export class Browser {
  constructor(private readonly root: Root) {}

  @Tool({
    name: 'list_directory',
    description: 'Use to see the files and directories in one directory, with their sizes and dates.',
    input: ListInput,
    effect: 'read',
  })
  async list({ path, offset, limit }: ListInput) {
    const directory = await this.root.find(path, 'directory');
    const all = await this.root.list(directory);
    const next = offset + limit;
    return {
      path: directory.path,
      total: all.length,
      entries: all.slice(offset, next).map((entry) => ({
        name: posix.basename(entry.path),
        type: entry.type,
        ...(entry.type === 'file' && { size: entry.size }),
        modified: entry.modified.toISOString(),
      })),
      ...(next < all.length && { more: `${all.length - next} more. Call again with offset ${next}.` }),
    };
  }

  @Tool({
    name: 'preview_file',
    description: 'Use to read the start of a text file, or any later part of it.',
    input: PreviewInput,
    effect: 'read',
  })
  async preview({ path, offset, max_bytes }: PreviewInput) {
    const file = await this.root.find(path, 'file');
    const { size } = file;
    // One byte more than is wanted shows whether the cut falls inside a character.
    const { buffer, bytesRead } = await this.root.read(file, (handle) =>
      handle.read({ buffer: Buffer.alloc(max_bytes + 1), position: Math.min(offset, size) }),
    );
    let [start, end] = [0, Math.min(bytesRead, max_bytes)];
    while (offset > 0 && start < 3 && continuesCharacter(buffer[start])) start++;
    while (end > max_bytes - 3 && continuesCharacter(buffer[end])) end--;

    const bytes = buffer.subarray(start, end);
    if (bytes.includes(0) || !isUtf8(bytes)) {
      return { path: file.path, size, binary: true, note: 'This file is binary, or its text is not UTF-8.' };
    }
    const next = offset + end;
    return {
      path: file.path,
      size,
      text: bytes.toString(),
      ...(next < size && { more: `${size - next} more bytes. Call again with offset ${next}.` }),
    };
  }
}

/** In UTF-8, each byte of a character after its first has the form 10xxxxxx. */
function continuesCharacter(byte = 0): boolean {
  return byte >> 6 === 0b10;
}
