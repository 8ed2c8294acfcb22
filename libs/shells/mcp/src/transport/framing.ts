const NEWLINE = 0x0a;

/** The lines that each chunk of the input completes, with nothing in place of one past the limit, which is skipped without being held. */
export async function* frames(
  input: AsyncIterable<Buffer>,
  limit: number,
): AsyncGenerator<(Buffer | undefined)[]> {
  let pieces: Buffer[] = [];
  let size = 0;
  const add = (piece: Buffer) => {
    size += piece.length;
    if (size <= limit) pieces.push(piece);
  };
  const take = () => {
    const frame = size > limit ? undefined : pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    [pieces, size] = [[], 0];
    return frame;
  };

  for await (const chunk of input) {
    const lines = [];
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      add(chunk.subarray(start, end));
      lines.push(take());
    }
    if (start < chunk.length) add(chunk.subarray(start));
    yield lines;
  }
  if (size > 0) yield [take()];
}
