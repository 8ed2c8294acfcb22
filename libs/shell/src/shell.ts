import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Issue, TercetError, View } from '#core';
import type { Deliver } from '#tasks';
import type { Gateway } from './gateway.js';
import type { Reply, Route, ShellRequest } from './http.js';
import type { Site } from './site.js';

/** A protocol's translator. Guards run before its routes, and its only way to a tool is the gateway that it is handed. */
export interface Shell<Options = unknown> {
  /** As in `via`, `tercet serve` and the `protocol` label. Lower-case letters, digits and hyphens. */
  readonly name: string;
  /** Checks the section of the configuration that has the shell's name, which may be absent. */
  readonly options?: StandardSchemaV1<unknown, Options>;
  /** What is wrong with its options, given every tool that there is. Anything returned stops the start. */
  check?(options: Options, tools: View): readonly Issue[];
  open(site: Site, options: Options): OpenShell | Promise<OpenShell>;
}

export interface OpenShell {
  readonly routes: readonly Route[];
  /** The protocol's form of an error: one that a guard or a limit raised, or that a route let escape. */
  refuse(error: TercetError, request: Pick<ShellRequest, 'method' | 'path' | 'headers'>): Reply;
  /** Serves stdin and stdout as caller `local`, until the input ends. `gateway` gives one for each request. */
  stdio?(gateway: () => Gateway): Promise<void>;
  /** Sends a task's event to a follower that this shell registered. */
  readonly deliver?: Deliver;
  close?(): void | Promise<void>;
}

export function defineShell<Options = undefined>(shell: Shell<Options>): Shell<Options> {
  return shell;
}
