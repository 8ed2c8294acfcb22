import { runApp } from '#host';

await runApp('worker');
