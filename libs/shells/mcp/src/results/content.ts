import { hash } from 'node:crypto';
import type { Part } from 'tercet/shell';
import { ASSUMED } from '../protocol.js';

type FilePart = Extract<Part, { type: 'file' }>;

/** A part as a content block of this revision. */
export function blockOf(part: Part, version: string): object {
  switch (part.type) {
    case 'text':
      return part;
    case 'image':
    case 'audio':
      return { type: part.type, data: part.data, mimeType: part.mediaType };
    case 'file':
      return { type: 'resource', resource: contentsOf(part) };
    case 'link': {
      const { uri, name, description, mediaType } = part;
      // Links came with 2025-06-18, and an earlier client rejects the whole result for one.
      if (version <= ASSUMED)
        return { type: 'text', text: [name, uri, description].filter(Boolean).join('\n') };
      return { type: 'resource_link', uri, name: name ?? uri, description, mimeType: mediaType };
    }
  }
}

/** MCP wants a URI on every file. One that has none is named by its digest, as in RFC 6920. */
export function contentsOf(file: FilePart): object {
  const body = 'text' in file ? { text: file.text } : { blob: file.data };
  const digest = () =>
    hash('sha256', 'text' in file ? file.text : Buffer.from(file.data, 'base64'), 'base64url');
  const named = file.name === undefined ? undefined : `attachment:///${encodeURIComponent(file.name)}`;
  return { uri: file.uri ?? named ?? `ni:///sha-256;${digest()}`, mimeType: file.mediaType, ...body };
}
