import { once } from 'node:events';
import { defineTool } from 'tercet';

/** A tool with as little said as can be. It is called `work` and takes any input, unless the options say otherwise. */
export const tool = (options, handler) =>
  defineTool({ name: 'work', description: 'Works.', input: { type: 'object' }, ...options }, handler);

/** Resolves when a handler's signal aborts. */
export const aborted = ({ signal }) => (signal.aborted ? Promise.resolve() : once(signal, 'abort'));

export const TEXT_FIELD = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
