import type { ServeOptions } from '#host';
import { command, withListeners } from '../command.js';
import { saveCompiledCode } from '../compile-cache.js';
import { loadHost } from '../load-host.js';

const examples = ['tercet serve', 'tercet serve mcp --listen 0.0.0.0:8080', 'tercet serve worker'];

export default withListeners(
  command('serve', 'Run the gateways and a worker, or just the parts named.', examples),
)
  .argument('[parts...]', 'any of the shells, such as mcp, a2a, anp and rest, and worker')
  .option('--watch', 'reload credentials and rules when the configuration changes, as on SIGHUP')
  .action(async (parts: string[], options: ServeOptions) => {
    const { serve } = await loadHost();
    await serve(parts, options);
    saveCompiledCode();
  });
