import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Argument } from 'commander';
import { command } from '../command.js';
import { baseUrl } from '../connection.js';
import { CommandError } from '../failure.js';
import { MCP_CLIENTS } from '../mcp-clients.js';
import { printJson, printLines } from '../terminal.js';

interface Options {
  readonly config: string;
  readonly url?: string;
  readonly oauth?: boolean;
  readonly json?: boolean;
}

const examples = [
  'tercet connect claude',
  'tercet connect cursor --url http://127.0.0.1:8080',
  'tercet connect vscode --url https://agents.example.com/billing --oauth',
];

async function read(config: string): Promise<{ name: string; admitsLocal: boolean }> {
  const [{ readConfiguration }, { LOCAL, principalsOf }] = await Promise.all([
    import('#host'),
    import('#core'),
  ]);
  const { name, expose } = readConfiguration({ config }).settings;
  return {
    // Clients put the name in front of each tool's, where models allow only these characters.
    name: name.match(/[\w-]+/g)?.join('-') ?? 'tercet',
    admitsLocal: expose.some(({ to }) => principalsOf(LOCAL).some((principal) => to.includes(principal))),
  };
}

async function overStdio({ config }: Options) {
  const { name, admitsLocal } = await read(config);
  // A desktop application has neither the shell's PATH nor its working directory.
  const args = [fileURLToPath(new URL('../main.js', import.meta.url)), 'stdio', '--config', resolve(config)];
  const warning = `No rule in ${config} names "local", so the client will see no tool. Add it to a rule's "to".`;
  return {
    name,
    server: { type: 'stdio', command: process.execPath, args },
    warnings: admitsLocal ? [] : [warning],
  };
}

async function overHttp(url: string, { config }: Options) {
  const { name } = existsSync(config) ? await read(config) : { name: 'tercet' };
  return { name, server: { type: 'http', url: `${baseUrl(url).replace(/\/mcp$/, '')}/mcp` }, warnings: [] };
}

export default command('connect', "Print an MCP client's configuration for these tools.", examples)
  .addArgument(new Argument('<client>').choices(Object.keys(MCP_CLIENTS)))
  .option('--url <url>', 'reach a running gateway over HTTP (default: the client runs "tercet stdio")')
  .option('--oauth', 'with --url: send no key, so that the client signs in')
  .option('--json', 'print the JSON without advice')
  .action(async (clientName: keyof typeof MCP_CLIENTS, options: Options) => {
    const { url, oauth, json } = options;
    if (oauth && url === undefined) throw new CommandError('--oauth needs --url, to say where to sign in.');
    const client = MCP_CLIENTS[clientName];
    const { name, server, warnings } = await (url === undefined
      ? overStdio(options)
      : overHttp(url, options));
    const key = url === undefined || oauth ? undefined : client.key;
    const headers = key && { Authorization: `Bearer ${key.reference}` };
    printJson({ ...key?.declaration, [client.section]: { [name]: { ...server, headers } } });

    const advice = [
      `\nMerge this into ${client.files[url === undefined ? 'stdio' : 'http']}.`,
      key?.advice ?? [],
    ];
    for (const line of [...(json ? [] : advice.flat()), ...warnings]) printLines(line, process.stderr);
  });
