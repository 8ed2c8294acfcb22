import { createCipheriv, createDecipheriv } from 'node:crypto';

/*
 * A file is kept as a row of chunks, each encrypted by itself under the file's own key. So neither writing nor
 * reading a range needs more than one chunk in memory, and a chunk that was damaged or swapped is never served.
 * All of this is part of the stored format.
 */

export const CHUNK_BYTES = 2 * 2 ** 20;
export const KEY_BYTES = 32;
const CIPHER = 'aes-256-gcm';
const TAG_BYTES = 16;
/** A source may give far more at once, which is then encrypted in pieces of this size. */
const PIECE_BYTES = 64 * 1024;

export const chunkName = (fileId: string, index: number) => `${fileId}.${index}`;

/** No key encrypts two files, so a chunk's index is unique under it. */
function nonceOf(index: number): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUInt32BE(index);
  return nonce;
}

/** Has room for any encrypted chunk of a file of this size. */
export function chunkBuffer(fileSize = CHUNK_BYTES): Buffer {
  return Buffer.allocUnsafeSlow(Math.min(fileSize, CHUNK_BYTES) + TAG_BYTES);
}

/** Cuts a source into encrypted chunks. They share one buffer, so each is valid only until the next is asked for. */
export async function* encryptChunks(source: AsyncIterable<unknown>, key: Buffer) {
  const buffer = chunkBuffer();
  let index = 0;
  let size = 0;
  let cipher = createCipheriv(CIPHER, key, nonceOf(index));
  const finish = () => {
    cipher.final();
    cipher.getAuthTag().copy(buffer, size);
    const chunk = { index, size, encrypted: buffer.subarray(0, size + TAG_BYTES) };
    cipher = createCipheriv(CIPHER, key, nonceOf(++index));
    size = 0;
    return chunk;
  };

  for await (const given of source) {
    const bytes = typeof given === 'string' ? Buffer.from(given) : given;
    if (!ArrayBuffer.isView(bytes))
      throw new TypeError("A file's stream must give bytes or text, not objects.");
    for (let at = 0; at < bytes.byteLength;) {
      const length = Math.min(bytes.byteLength - at, CHUNK_BYTES - size, PIECE_BYTES);
      size += cipher.update(new Uint8Array(bytes.buffer, bytes.byteOffset + at, length)).copy(buffer, size);
      at += length;
      if (size === CHUNK_BYTES) yield finish();
    }
  }
  if (size > 0) yield finish();
}

/**
 * Decrypts in place: a second buffer of this size would outlive the cheap collections, and pile up.
 * @throws Error if the chunk is not as it was written.
 */
export function decryptChunk(encrypted: Buffer, key: Buffer, index: number): Buffer {
  const decipher = createDecipheriv(CIPHER, key, nonceOf(index), { authTagLength: TAG_BYTES });
  decipher.setAuthTag(encrypted.subarray(-TAG_BYTES));
  const bytes = encrypted.subarray(0, -TAG_BYTES);
  for (let at = 0; at < bytes.length; at += PIECE_BYTES)
    decipher.update(bytes.subarray(at, at + PIECE_BYTES)).copy(bytes, at);
  decipher.final();
  return bytes;
}
