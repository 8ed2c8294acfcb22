import { runApp } from '#host';

await runApp('a2a');
