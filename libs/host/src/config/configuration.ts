import { resolve } from 'node:path';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { didYouMean, isObject, quote, SetupError } from '#core';
import { SHELL_NAMES } from '../parts.js';
import { settingsSchema, type Settings } from './settings.js';
import type { Path, Source } from './source.js';

export interface Problem {
  readonly path: Path;
  readonly message: string;
}

/** A checked configuration that still knows where each setting came from. */
export class Configuration {
  readonly settings: Settings;
  private readonly sections: ReadonlyMap<string, unknown>;

  /** @throws SetupError with a line for each problem. */
  constructor(readonly source: Source) {
    if (!isObject(source.data))
      throw this.error([{ path: [], message: 'expected settings, as "key: value" lines.' }]);
    const entries = Object.entries(source.data);
    this.sections = new Map(
      entries.filter(([key]) => SHELL_NAMES.includes(key) && !(key in settingsSchema.shape)),
    );
    const rest = Object.fromEntries(entries.filter(([key]) => !this.sections.has(key)));
    const parsed = settingsSchema.safeParse(rest, { error: wordMissing });
    if (!parsed.success)
      throw this.error(parsed.error.issues.flatMap((issue) => problemsOf(issue, settingsSchema)));
    this.settings = parsed.data;
  }

  /** A shell's own section, as its schema reads it. */
  async section(name: string, schema: StandardSchemaV1 | undefined): Promise<unknown> {
    const given = this.sections.get(name);
    if (!schema && given !== undefined)
      throw this.error([{ path: [name], message: `${name} has no settings.` }]);
    if (!schema) return undefined;
    const checked = await schema['~standard'].validate(given ?? {});
    if (!checked.issues) return checked.value;
    throw this.error(checked.issues.flatMap((issue) => problemsOf(issue, schema, [name])));
  }

  resolve(path: string): string {
    return resolve(this.source.folder, path);
  }

  error(problems: readonly Problem[]): SetupError {
    return new SetupError(
      problems.map(({ path, message }) => `${this.source.locate(path)}: ${message}`).join('\n'),
    );
  }
}

function wordMissing(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.code === 'invalid_type' && issue.input === undefined ? 'is missing' : undefined;
}

function problemsOf(issue: StandardSchemaV1.Issue, schema: StandardSchemaV1, base: Path = []): Problem[] {
  const inner = (issue.path ?? []).map((step) => (typeof step === 'object' ? step.key : step));
  const path = [...base, ...inner];
  const name = z.core.toDotPath(path);
  if (!('keys' in issue) || !(schema instanceof z.ZodType)) {
    return [{ path, message: `${name}: ${issue.message.replace(/^Invalid (?:input|option): |\.$/g, '')}.` }];
  }
  const known = [...new Set([...keysAt(schema, inner), ...(path.length === 0 ? SHELL_NAMES : [])])];
  return (issue.keys as string[]).map((key) => ({
    path: [...path, key],
    message: `unknown key ${quote(key)}${name && ` in ${name}`}.${didYouMean(key, known) || ` The keys here are ${known.join(', ')}.`}`,
  }));
}

/** The keys that a schema allows at a path. */
function keysAt(schema: z.ZodType, path: Path): string[] {
  type Node = z.core.JSONSchema.JSONSchema;
  const branches = (node: Node): Node[] => (node.anyOf ?? node.oneOf)?.flatMap(branches) ?? [node];
  let nodes = branches(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
  for (const step of path) {
    const next = nodes.map(
      (node) => node.properties?.[String(step)] ?? node.items ?? node.additionalProperties,
    );
    nodes = next.filter(isObject).flatMap((node) => branches(node));
  }
  return [...new Set(nodes.flatMap((node) => Object.keys(node.properties ?? {})))];
}
