import { Environment, EvaluationError, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import type { Caller } from '../caller.js';
import type { Entry } from '../catalog/entry.js';
import { didYouMean } from '../did-you-mean.js';
import { messageOf } from '../errors.js';
import type { JsonSchema } from '../schema/schema.js';
import { FieldError, Variable } from './types.js';

/** Why a condition has no value. `reason` may be sent to the caller, and `detail` is for whoever wrote the rule. */
export interface ConditionError {
  readonly reason: string;
  readonly detail: string;
}

/** `unknown` means that it depends on the caller or the input, and that was not given. */
export type ConditionValue = boolean | 'unknown' | ConditionError;

const text = { type: 'string' };
const texts = { type: 'array', items: text };
const callerWith = (onBehalfOf: JsonSchema) => ({
  type: 'object',
  properties: {
    id: text,
    groups: texts,
    scopes: texts,
    tenant: text,
    claims: { type: 'object' },
    onBehalfOf,
  },
});
const CALLER = callerWith(callerWith({ type: 'object' }));
const TOOL = { type: 'object', properties: { name: text, kind: text, effect: text } };
const ANY_INPUT = {};

/** The library's `matches` backtracks, so a caller's text could stall the process. CEL's own specification says RE2. */
const MATCHES = 'matchesByRe2';
/** The library does not check the fields inside `has`. Under this name they are checked like any argument. */
const CHECKED_HAS = 'HAS';

/** One expression, checked against one input schema. */
class Program {
  private readonly caller: Variable;
  private readonly tool: Variable;
  private readonly input: Variable;
  private readonly parsed?: ParseResult;
  readonly problem?: string;

  constructor(source: string, schema: JsonSchema) {
    const environment = new Environment();
    this.caller = new Variable(environment, 'caller', CALLER);
    this.tool = new Variable(environment, 'tool', TOOL);
    this.input = new Variable(environment, 'input', schema);
    try {
      this.parsed = compile(source, environment);
    } catch (error) {
      const absent = absentIn(error);
      const names = [this.input, this.caller, this.tool].flatMap(({ fieldNames }) => [...fieldNames]);
      this.problem = absent
        ? `there is no field ${absent}.${didYouMean(absent.replace(/.*\./, ''), names)}`
        : `${summaryOf(error)}.`;
    }
  }

  evaluate({ info }: Entry, caller: Caller | undefined, input: unknown): ConditionValue {
    if (!this.parsed) return { reason: 'it does not fit the input of the tool', detail: this.problem ?? '' };
    try {
      const value: unknown = this.parsed({
        tool: this.tool.type.read(info, 'tool'),
        caller: caller && this.caller.type.read(caller, 'caller'),
        input: input === undefined ? undefined : this.input.type.read(input, 'input'),
      });
      if (typeof value === 'boolean') return value;
      throw new Error('its value is neither true nor false');
    } catch (error) {
      // In CEL, `false && x` and `x && false` are false even if `x` fails. So this is reached only if it matters.
      if (error instanceof EvaluationError && error.code === 'unknown_variable') return 'unknown';
      const absent = absentIn(error);
      const detail = absent ? `${absent} is absent` : summaryOf(error);
      // Other messages may quote a part of the rule, such as a table of every tenant's limit.
      const isSafe = error instanceof FieldError || absent !== undefined;
      return { reason: isSafe ? detail : 'it fails on these values', detail };
    }
  }
}

/** A rule's `when`. It is compiled once for each input schema that it meets, as tools may come after the start. */
export class Condition {
  readonly readsInput: boolean;
  readonly readsTool: boolean;
  /** The claims that it reads or tests for by name. */
  readonly claims: readonly string[];
  private readonly programs = new WeakMap<JsonSchema, Program>();
  private readonly problems = new WeakMap<JsonSchema, string | undefined>();

  constructor(private readonly source: string) {
    const nodes = nodesIn(source);
    const variables = nodes.flatMap(({ op, args }) => (op === 'id' ? args : []));
    this.claims = nodes.flatMap(claimOf);
    this.readsInput = variables.includes('input');
    this.readsTool = variables.includes('tool');
  }

  /** What is wrong with it for this tool or, with none given, whatever the tool. */
  problem(entry?: Entry): string | undefined {
    const schema = this.schemaOf(entry);
    // The program is not kept. It takes tens of kilobytes, and a pattern may name thousands of tools that nobody calls.
    if (!this.problems.has(schema)) this.problems.set(schema, new Program(this.source, schema).problem);
    return this.problems.get(schema);
  }

  /** It never throws. Leave out the caller or the input to learn whether the rest decides. */
  evaluate(entry: Entry, caller?: Caller, input?: unknown): ConditionValue {
    const schema = this.schemaOf(entry);
    let program = this.programs.get(schema);
    if (!program) this.programs.set(schema, (program = new Program(this.source, schema)));
    return program.evaluate(entry, caller, input);
  }

  private schemaOf(entry?: Entry): JsonSchema {
    return entry && this.readsInput ? (entry.input.declared ?? entry.input.json) : ANY_INPUT;
  }
}

function compile(source: string, environment: Environment): ParseResult {
  const patterns = new Map<string, RE2JS>();
  environment
    .registerFunction(`${CHECKED_HAS}(dyn): bool`, () => true)
    .registerFunction(`string.${MATCHES}(string): bool`, (value: string, pattern: string) =>
      patterns.get(pattern)?.test(value),
    );

  const parse = (expression: string) => {
    const parsed = environment.parse(expression);
    for (const { op, args } of nodesOf(parsed.ast)) {
      // The library reads a duration with a backtracking expression too.
      if (op === 'call' && args[0] === 'duration') literalIn(args[1], 'duration');
      if (op !== 'rcall' || args[0] !== 'matches') continue;
      const pattern = literalIn(args[2], 'matches');
      patterns.set(pattern, RE2JS.compile(pattern));
      args[0] = MATCHES;
    }
    const { error, type } = parsed.check();
    if (error) throw error;
    if (type !== 'bool' && type !== 'dyn')
      throw new Error(`it must be true or false, but is of type ${type}`);
    return parsed;
  };

  const parsed = parse(source);
  const tests = nodesOf(parsed.ast).filter(({ op, args }) => op === 'call' && args[0] === 'has');
  const starts = new Set(tests.map(({ start }) => start));
  parse(source.replace(/has/g, (name, at: number) => (starts.has(at) ? CHECKED_HAS : name)));
  return parsed;
}

function literalIn([argument]: readonly ASTNode[], name: string): string {
  if (argument?.op === 'value' && typeof argument.args === 'string') return argument.args;
  throw new Error(`${name}() takes only a string that is written in the condition`);
}

function nodesIn(source: string): ASTNode[] {
  try {
    return nodesOf(new Environment().parse(source).ast);
  } catch {
    // `problem` reports the syntax error.
    return [];
  }
}

/** The name in `caller.claims.name`, `caller.claims["name"]` or `"name" in caller.claims`. */
function claimOf({ op, args }: ASTNode): string[] {
  const [holder, key] = op === 'in' ? [args[1], args[0]] : op === '.' || op === '[]' ? args : [];
  if (!holder || pathOf(holder) !== 'caller.claims') return [];
  const name = typeof key === 'string' ? key : key?.op === 'value' && key.args;
  return typeof name === 'string' ? [name] : [];
}

function nodesOf(node: ASTNode): ASTNode[] {
  if (node.op === 'value') return [node];
  const children = [node.args].flat(3).filter((child) => typeof child !== 'string');
  return [node, ...children.flatMap(nodesOf)];
}

/** The path of the field that an error says is missing, such as `input.region`. */
function absentIn(error: unknown): string | undefined {
  const { code, node } = error as { code?: string; node?: ASTNode };
  return code === 'no_such_key' && node?.op === '.' ? pathOf(node) : undefined;
}

function pathOf({ op, args }: ASTNode): string {
  if (op === '.') return `${pathOf(args[0])}.${args[1]}`;
  if (op === '[]') return `${pathOf(args[0])}[…]`;
  return op === 'id' ? args : '(…)';
}

/** Without the lines on which the library points into the expression. */
function summaryOf(error: unknown): string {
  const summary = (error as Partial<EvaluationError>).summary ?? messageOf(error);
  return summary.replace(MATCHES, 'matches').replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
}
