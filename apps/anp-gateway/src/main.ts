import { runApp } from '#host';

await runApp('anp');
