import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { isObject, type JsonObject, type SetupError } from '#core';
import { coerceSettings } from './coerce.js';
import { Configuration } from './configuration.js';
import { fileSource, readText, type Source } from './source.js';

/** The flags that the commands and the apps share. */
export interface ProcessOptions {
  readonly config?: string;
  readonly listen?: string;
  readonly adminListen?: string;
}

/** The variables that came from `.env`, which a reload must read from it again. */
const fromDotenv = new Set<string>();

/**
 * Reads a configuration file as the commands do: with the `.env` beside it, and with the flags applied.
 * @param amend Changes the settings before they are checked.
 */
export function readConfiguration(
  options: ProcessOptions,
  amend?: (data: JsonObject) => JsonObject,
): Configuration {
  const source = readSource(options);
  return new Configuration(amend && isObject(source.data) ? { ...source, data: amend(source.data) } : source);
}

export function filesOf({ config = 'tercet.yaml' }: ProcessOptions): [config: string, dotenv: string] {
  return [config, join(dirname(config), '.env')];
}

/** What `readConfiguration` checks. */
export function readSource(options: ProcessOptions, onUnset?: (error: SetupError) => unknown): Source {
  const { listen, adminListen } = options;
  const [config, dotenv] = filesOf(options);
  for (const name of fromDotenv) Reflect.deleteProperty(process.env, name);
  // A folder of that name is a Python environment.
  if (statSync(dotenv, { throwIfNoEntry: false })?.isDirectory() === false) {
    const variables = parseEnv(readText(dotenv));
    for (const [name, value] of Object.entries(variables)) {
      if (process.env[name] === undefined) fromDotenv.add(name);
      process.env[name] ??= value;
    }
  }

  const source = fileSource(config, process.env, onUnset);
  if (!isObject(source.data)) return source;
  // A whole list or section may be one variable's text, which the flags and `amend` could not add to.
  const given = coerceSettings(source.data, source);
  const { admin } = given;
  const data = {
    ...given,
    ...(listen && { listen }),
    ...(adminListen && { admin: { ...(isObject(admin) && admin), listen: adminListen } }),
  };
  const locate: typeof source.locate = (path) => {
    if (listen && path.join('.') === 'listen') return '--listen';
    return adminListen && path.join('.') === 'admin.listen' ? '--admin-listen' : source.locate(path);
  };
  return { ...source, locate, data };
}
