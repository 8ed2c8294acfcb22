import { Option } from 'commander';
import type { Configuration } from '#config';
import type { Catalog } from '#core';
import { command, repeatable } from '../command.js';
import { CommandError, EXIT_NEGATIVE, exitAfterOutput } from '../exit.js';
import { printExplanation } from '../explanation.js';
import { inspect, withApp, type InspectOptions } from '../inspection.js';
import { printJson, printLines } from '../terminal.js';

interface Options extends InspectOptions {
  readonly group?: string[];
  readonly scope?: string[];
  readonly tenant?: string;
  readonly claim?: string[];
  readonly input?: string;
  readonly token?: string;
  readonly json?: boolean;
}

const examples = [
  'tercet explain key:support-bot refund',
  'tercet explain jwt:corp/ann order_status --group support --scope orders',
  `tercet explain key:support-bot refund --input '{"region":"eu","cents":60000}'`,
  'tercet explain --token - refund < token.txt',
  'tercet explain anonymous refund --json',
];

/** The input of `--input` as the tool's handler would get it. */
async function checkedInput(
  configuration: Configuration,
  { entries }: Catalog,
  tool: string,
  given?: string,
): Promise<unknown> {
  const entry = entries.get(tool);
  if (given === undefined || !entry) return undefined;
  const [{ describeIssues }, { checkInput }, { readInput }] = await Promise.all([
    import('#core'),
    import('#admin'),
    import('../input.js'),
  ]);
  const checked = await checkInput(configuration, entry, await readInput([], given));
  if (checked.issues)
    throw new CommandError(`--input is not valid for ${tool}. ${describeIssues(checked.issues)}.`);
  return checked.value;
}

async function explainForToken(given: string, tool: string | undefined, options: Options): Promise<void> {
  const [{ checkToken, printToken }, { explain }] = await Promise.all([
    import('../explain-token.js'),
    import('#admin'),
  ]);
  const { configuration, catalog } = await inspect(options);
  const token = await checkToken(given, configuration);
  const explanation =
    token.valid && tool !== undefined
      ? explain(
          configuration,
          catalog,
          token.caller,
          tool,
          await checkedInput(configuration, catalog, tool, options.input),
        )
      : undefined;
  if (options.json) printJson({ token, ...explanation });
  else printToken(token);
  if (explanation && !options.json) {
    printLines('');
    printExplanation(explanation, options.input !== undefined);
  }
  exitAfterOutput((explanation?.allowed ?? token.valid) ? 0 : EXIT_NEGATIVE);
}

export default withApp(
  command('explain', 'Say which rule allows or denies a caller a tool, on each shell.', examples),
)
  .argument('[caller]', 'as the whitelist names them, such as key:<id> or group:<name>; or anonymous')
  .argument('[tool]', 'a tool, resource or prompt')
  .option('--group <name>', "a group in the caller's token; may be repeated", repeatable)
  .option('--scope <name>', "a scope in the caller's token; may be repeated", repeatable)
  .option('--tenant <name>', "the caller's tenant")
  .option(
    '--claim <name=value>',
    "a claim in the caller's token, as name=text or name:=json; may be repeated",
    repeatable,
  )
  .option('--input <json>', 'the input of a call, to evaluate the conditions on; - reads it from stdin')
  .addOption(
    new Option(
      '--token <jwt>',
      'in place of the caller: says why it passes or fails; - reads it from stdin',
    ).conflicts(['group', 'scope', 'tenant', 'claim']),
  )
  .option('--json', 'print JSON')
  .addHelpText('after', '\nExits with 0 if any shell allows the call, 2 if none does, and 1 on an error.')
  .action(async (name: string | undefined, tool: string | undefined, options: Options) => {
    if (options.token !== undefined && tool === undefined)
      return explainForToken(options.token, name, options);
    if (options.token !== undefined || name === undefined || tool === undefined)
      throw new CommandError('Give a caller and a tool, or --token and at most a tool.');
    const { configuration, catalog } = await inspect(options);
    const [{ callerNamed }, { explain, keyHolders }] = await Promise.all([
      import('#access'),
      import('#admin'),
    ]);
    const { group: groups = [], scope: scopes = [], tenant } = options;
    const { readInput } = await import('../input.js');
    const claims = await readInput(options.claim ?? []);
    const { auth } = configuration.settings;
    const { DEVELOPER } = await import('../dev/developer.js');
    const isDeveloper = name === DEVELOPER.id && !auth.apiKeys.some(({ id }) => `key:${id}` === name);
    const caller = isDeveloper ? DEVELOPER : callerNamed(name, { groups, scopes, tenant, claims }, auth);
    const input = await checkedInput(configuration, catalog, tool, options.input);
    const explanations = keyHolders(configuration, caller).map((holder) => ({
      ...holder,
      ...explain(configuration, catalog, holder.caller, tool, input),
    }));
    const otherKeys = explanations.slice(0, -1);
    if (options.json) printJson({ ...explanations.at(-1), ...(otherKeys.length > 0 && { otherKeys }) });
    else {
      for (const [at, explanation] of explanations.entries()) {
        if (at > 0) printLines('');
        printExplanation(explanation, input !== undefined);
      }
    }
    exitAfterOutput(explanations.some(({ allowed }) => allowed) ? 0 : EXIT_NEGATIVE);
  });
