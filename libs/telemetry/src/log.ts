import { destination, pino, type DestinationStream, type Logger } from 'pino';
import { z } from 'zod';
import type { Log } from '#core';

export const logSettings = z
  .strictObject({
    level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
    format: z.enum(['json', 'pretty']).default('json'),
  })
  .prefault({});

export type LogSettings = z.output<typeof logSettings>;

export type LogTarget = 'stdout' | 'stderr' | DestinationStream;

export async function openLog({ level, format }: LogSettings, target: LogTarget): Promise<Log> {
  const options = { level, formatters: { level: (label: string) => ({ level: label }) } };
  const logger = (stream: DestinationStream): Log => pino(options, stream) satisfies Logger;
  if (typeof target === 'object') return logger(target);
  const fd = target === 'stdout' ? 1 : 2;
  if (format === 'json') return logger(destination(fd));
  const { build } = await import('pino-pretty');
  return logger(
    build({ destination: fd, sync: true, ignore: 'pid,hostname', colorize: process[target].isTTY }),
  );
}
