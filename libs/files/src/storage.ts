import { z } from 'zod';

/** Where the bytes of files are: objects that are small enough to be written and read whole. */
export interface FileStorage {
  /** `bytes` is not used after the promise has settled. */
  put(name: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  /** Reads an object into the start of a buffer, and gives that part of it. What does not fit is left out. */
  get(name: string, into: Buffer): Promise<Buffer>;
  /** It is no error if there is no such object. */
  delete(name: string): Promise<void>;
  /** A name that is the same for all processes that see the same objects. It rejects if none can be written. */
  identify(): Promise<string>;
}

export const isBucketUrl = (location: string) => location.startsWith('s3://');

export const filesSetting = z
  .string()
  .min(1)
  .refine((text) => !text.includes('://') || /^s3:\/\/[a-z\d][a-z\d.-]+(?:\/[\w-][\w.-]*)*\/?$/.test(text), {
    error: 'expected a folder, or s3://bucket/prefix with no credentials or query',
  })
  .default('./.tercet/files')
  .describe('Holds large results: a folder, or s3://bucket/prefix.');
