import { resolve } from 'node:path';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import type { Shell } from 'tercet/shell';
import { didYouMean, isObject, quote, SetupError } from '#core';
import { isStoreUrl } from '#store';
import { coerceSection, coerceSettings } from './coerce.js';
import { settingsSchema, type Settings } from './settings.js';
import type { Path, Source } from './source.js';

export const BUILT_IN_SHELLS: readonly string[] = ['mcp', 'a2a', 'anp', 'rest'];

export interface Problem {
  readonly path: Path;
  readonly message: string;
}

/** A checked configuration that still knows where each setting came from. */
export class Configuration {
  readonly settings: Settings;
  private readonly sections: ReadonlyMap<string, unknown>;
  private added: readonly Shell[] = [];

  /** @throws SetupError with a line for each problem. */
  constructor(readonly source: Source) {
    if (!isObject(source.data))
      throw this.error([{ path: [], message: 'expected settings, as "key: value" lines.' }]);
    const entries = Object.entries(source.data);
    // Which sections belong to a user's shells is known only once their files are loaded.
    const { shells } = source.data;
    const mayBeShell = (key: string) =>
      BUILT_IN_SHELLS.includes(key) || (Array.isArray(shells) && shells.length > 0);
    this.sections = new Map(
      entries.filter(([key]) => mayBeShell(key) && !Object.hasOwn(settingsSchema.shape, key)),
    );
    const rest = Object.fromEntries(entries.filter(([key]) => !this.sections.has(key)));
    const parsed = settingsSchema.safeParse(coerceSettings(rest, source), { error: missingMessage });
    if (!parsed.success)
      throw this.error(parsed.error.issues.flatMap((issue) => problemsOf(issue, settingsSchema)));
    this.settings = parsed.data;
    if (this.settings.tasks.encrypt && this.settings.secrets.length === 0) {
      const message =
        'tasks.encrypt needs "secrets", or the key would be in the store, beside what it encrypts.';
      throw this.error([{ path: ['tasks', 'encrypt'], message }]);
    }
  }

  /** The shells listed under `shells`, once `importShells` has loaded them. */
  get addedShells(): readonly Shell[] {
    return this.added;
  }

  get shellNames(): string[] {
    return [...BUILT_IN_SHELLS, ...this.added.map(({ name }) => name)];
  }

  /** All that a process can run: the shells, and `worker`. */
  get partNames(): string[] {
    return [...this.shellNames, 'worker'];
  }

  /** What `openStore` needs. */
  get store(): { location: string; allowVolatile: boolean } {
    const { store, tasks } = this.settings;
    return {
      location: isStoreUrl(store) ? store : this.resolve(store),
      allowVolatile: tasks.allowVolatileStore,
    };
  }

  /**
   * @param areAll False if the file names other shells than these, whose names are not known.
   * @throws SetupError for a top-level key that is neither a setting nor the name of a shell.
   */
  addShells(shells: readonly Shell[], areAll = true): void {
    this.added = shells;
    if (!areAll) return;
    const { shellNames } = this;
    const unknown = [...this.sections.keys()].filter((key) => !shellNames.includes(key));
    if (unknown.length > 0)
      throw this.error(unknownKeys(unknown, [], [...Object.keys(settingsSchema.shape), ...shellNames]));
  }

  /** A shell's own section, validated and parsed by its schema. */
  async section(name: string, schema: StandardSchemaV1 | undefined): Promise<unknown> {
    const given = this.sections.get(name);
    if (!schema && given !== undefined)
      throw this.error([{ path: [name], message: `${name} has no settings.` }]);
    if (!schema) return undefined;
    const checked = await schema['~standard'].validate(coerceSection(name, given ?? {}, schema, this.source));
    if (!checked.issues) return checked.value;
    throw this.error(checked.issues.flatMap((issue) => problemsOf(issue, schema, [name])));
  }

  /** Resolves a path in a setting against the configuration's folder. */
  resolve(path: string): string {
    return resolve(this.source.folder, path);
  }

  /** An error with a line for each problem, which starts with the setting's `file:line`. */
  error(problems: readonly Problem[]): SetupError {
    return new SetupError(problems.map(({ path, message }) => `${this.source.locate(path)}: ${message}`));
  }
}

function missingMessage(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.code === 'invalid_type' && issue.input === undefined ? 'is missing' : undefined;
}

function problemsOf(issue: StandardSchemaV1.Issue, schema: StandardSchemaV1, base: Path = []): Problem[] {
  const inner = (issue.path ?? []).map((step) => (typeof step === 'object' ? step.key : step));
  const path = [...base, ...inner];
  const name = z.core.toDotPath(path);
  if (!('keys' in issue) || !(schema instanceof z.ZodType)) {
    return [{ path, message: `${name}: ${issue.message.replace(/^Invalid (?:input|option): |\.$/g, '')}.` }];
  }
  const known = [...keysAt(schema, inner), ...(path.length === 0 ? BUILT_IN_SHELLS : [])];
  return unknownKeys(issue.keys as string[], path, known);
}

function unknownKeys(keys: readonly string[], path: Path, allowed: readonly string[]): Problem[] {
  const name = z.core.toDotPath(path);
  const known = [...new Set(allowed)];
  return keys.map((key) => ({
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
