import type { DynamicModule } from '@nestjs/common';
import { UnknownDependenciesException } from '@nestjs/core/errors/exceptions/unknown-dependencies.exception.js';
import { messageOf, SetupError } from '#core';
import { isInjectable } from './user-modules.js';

/**
 * Nest's account of a provider that it cannot build is written for the user, unless the provider is in `root`.
 * Then its advice is to edit a module that is ours.
 */
export function explainWiring(root: DynamicModule): (cause: unknown) => never {
  return (cause) => {
    const message = messageOf(cause);
    if (cause instanceof UnknownDependenciesException && message.includes(root.module.name))
      throw new SetupError(unprovided(cause), { cause });
    throw message.startsWith('Nest ') ? new SetupError(message, { cause }) : cause;
  };
}

function unprovided({ type, context: { name: token } }: UnknownDependenciesException): string {
  const isClass = typeof token === 'function';
  const name = isClass ? token.name : String(token);
  const start = isClass && !isInjectable(token) ? `Put @Injectable() above ${name}, or list` : 'List';
  return (
    `${String(type)} injects ${name}, which nothing provides to it. ` +
    `${start} it in the providers and exports of a Nest module that a file under "modules" exports.`
  );
}
