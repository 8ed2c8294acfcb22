import { ArrayMaxSize, IsBoolean, IsInt, IsString, Length, Max, MaxLength, Min } from 'class-validator';
import { Field, Tool, Toolset, type ToolContext } from 'tercet';
import { Root, type Entry } from './root.js';

const LARGEST_FILE = 8 * 1024 * 1024;
/** How many characters of a long line are shown on each side of a match. */
const CONTEXT = 80;

export class SearchInput {
  @Field('The text to find within a line. It is taken literally, not as a pattern.')
  @IsString()
  @Length(1, 200)
  query!: string;

  @Field('The directory or file to search, relative to the root folder.')
  @IsString()
  @MaxLength(1024)
  path = '.';

  @IsBoolean()
  case_sensitive = false;

  @Field('Names of files and directories to pass over.')
  @IsString({ each: true })
  @ArrayMaxSize(50)
  skip: string[] = ['node_modules'];

  @Field('How many matches to skip.')
  @IsInt()
  @Min(0)
  offset = 0;

  @Field('The most matches to return.')
  @IsInt()
  @Min(1)
  @Max(200)
  limit = 50;
}

@Toolset()
export class Search {
  constructor(private readonly root: Root) {}

  /** This is not marked `slow`. A search that does take long becomes a task by itself, and carries on. */
  @Tool({
    name: 'search_text',
    description: 'Use to find the lines that contain some text, in every text file below a directory.',
    input: SearchInput,
    effect: 'read',
  })
  async search({ query, path, case_sensitive, skip, offset, limit }: SearchInput, ctx: ToolContext) {
    const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), case_sensitive ? 'u' : 'iu');
    const matches: { path: string; line: number; text: string }[] = [];
    let [seen, unread] = [0, 0];
    const result = (more?: string) => ({
      matches,
      ...(more && { more }),
      ...(unread > 0 && { note: `Files not searched, being unreadable or over 8 MiB: ${unread}.` }),
    });

    for await (const file of this.root.walk(await this.root.find(path), ctx.signal, skip)) {
      const lines = await this.linesOf(file);
      if (!lines) unread++;
      for (const [index, line] of lines?.entries() ?? []) {
        const at = line.search(pattern);
        if (at < 0 || seen++ < offset) continue;
        if (matches.length === limit)
          return result(`There are more. Call again with offset ${offset + limit}.`);
        matches.push({
          path: file.path,
          line: index + 1,
          text: excerpt(line, at - CONTEXT, at + query.length + CONTEXT),
        });
      }
    }
    return result();
  }

  /** A binary file has no lines. Nothing is returned for a file that could not be looked at. */
  private async linesOf(file: Entry): Promise<string[] | undefined> {
    if (file.size > LARGEST_FILE) return undefined;
    const bytes = await this.root.read(file, (handle) => handle.readFile()).catch(() => undefined);
    return bytes?.includes(0) ? [] : bytes?.toString().split(/\r?\n/);
  }
}

function excerpt(line: string, start: number, end: number): string {
  // A cut through an emoji leaves half of it, which is dropped.
  const text = line.slice(Math.max(start, 0), end).replace(/\p{Surrogate}/gu, '');
  return `${start > 0 ? '…' : ''}${text}${end < line.length ? '…' : ''}`;
}
