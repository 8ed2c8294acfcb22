const NEWLINE = 0x0a;

/** Each line of the input, or nothing in place of one past the limit, which is skipped without being held. */
export async function* frames(
  input: AsyncIterable<Buffer>,
  limit: number,
): AsyncGenerator<Buffer | undefined> {
  let pieces: Buffer[] = [];
  let size = 0;
  const add = (piece: Buffer) => {
    size += piece.length;
    if (size <= limit) pieces.push(piece);
  };
  const take = () => {
    const frame = size > limit ? undefined : Buffer.concat(pieces);
    [pieces, size] = [[], 0];
    return frame;
  };

  for await (const chunk of input) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      add(chunk.subarray(start, end));
      yield take();
    }
    add(chunk.subarray(start));
  }
  if (size > 0) yield take();
}
