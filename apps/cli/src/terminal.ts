/** Control characters, and the marks that reorder text. A caller could use either to forge what an approver reads. */
const UNSAFE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Text from a caller or a tool, as one line that is safe to print. */
export function printable(text: string): string {
  return text.replace(UNSAFE, escape);
}

export function printLines(text: string, stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(`${text.split('\n').map(printable).join('\n')}\n`);
}

/** The escapes that make it safe are JSON's own, so it still parses to the same value. */
export function printJson(value: unknown, indent = 2): void {
  printLines(JSON.stringify(value, null, indent));
}

export function printTable(rows: readonly (readonly string[])[]): void {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  printLines(lines.join('\n'));
}
