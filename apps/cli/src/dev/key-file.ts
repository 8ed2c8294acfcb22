import { dirname, join } from 'node:path';

export function developerKeyFile(config: string): string {
  return join(dirname(config), '.tercet', 'developer.key');
}
