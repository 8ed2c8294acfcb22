import type { LoggerService } from '@nestjs/common';
import { messageOf, type Log } from '#core';

/** Nest reports each module and route that it sets up, and repeats the errors that it throws. */
const FRAMEWORK = new Set([
  'NestFactory',
  'NestApplication',
  'InstanceLoader',
  'RoutesResolver',
  'RouterExplorer',
  'ExceptionHandler',
]);

/** Sends what Nest and the user's providers log through Nest's `Logger` to our log. */
export function nestLogger(log: Log): LoggerService {
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error') =>
    (message: unknown, ...rest: unknown[]) => {
      const context = typeof rest.at(-1) === 'string' ? String(rest.pop()) : undefined;
      const details = rest.filter((detail) => detail !== undefined);
      const fields = {
        context,
        err: message instanceof Error ? message : undefined,
        data: typeof message === 'object' && !(message instanceof Error) ? message : undefined,
        details: details.length > 0 ? details : undefined,
      };
      log[FRAMEWORK.has(context ?? '') ? 'debug' : level](fields, fields.data ? '' : messageOf(message));
    };
  return {
    log: at('info'),
    warn: at('warn'),
    error: at('error'),
    fatal: at('error'),
    debug: at('debug'),
    verbose: at('debug'),
  };
}
