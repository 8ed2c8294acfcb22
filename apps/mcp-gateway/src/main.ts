import { runApp } from '#host';

await runApp('mcp');
