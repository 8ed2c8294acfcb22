import { propertiesOf, type Json, type JsonObject, type ToolInfo, type View } from 'tercet/shell';
import { findSkill, skillsOf } from '../skills.js';
import { hasOnly, soleString, type Contents } from './contents.js';

/** The call that a message asks for. With no `input`, the message does not say enough to make one. */
export interface Choice {
  readonly skill?: string;
  readonly input?: Json;
}

export interface Hints {
  /** The skill that the URL or the metadata names. */
  readonly named?: string;
  readonly defaultSkill?: string;
}

/** Picks the tool and its input, in the order that docs/a2a.md gives. It never guesses. */
export function choose(contents: Contents, view: View, { named, defaultSkill }: Hints): Choice {
  if (named !== undefined) return { skill: named, input: inputForNamed(contents, view, named) };

  const call = contents.find(isCall);
  if (call) return { skill: call.skill as string, input: call.input ?? {} };

  const skills = skillsOf(view);
  const tool = skills.length === 1 ? skills[0] : findSkill(view, defaultSkill ?? '');
  const input = tool && plainInput(contents, tool);
  return tool && input ? { skill: tool.name, input } : {};
}

/** Anything with more keys is somebody's data, which happens to have a field called `skill`. */
function isCall(object: JsonObject): boolean {
  return typeof object.skill === 'string' && ('input' in object || Object.keys(object).length === 1);
}

function inputForNamed(contents: Contents, view: View, name: string): Json | undefined {
  const tool = findSkill(view, name);
  if (!tool) return {};
  const fields = propertiesOf(tool.inputSchema);
  const unwrap = (object: JsonObject) =>
    (isCall(object) || hasOnly(object, { input: true })) && !hasOnly(object, fields)
      ? (object.input ?? {})
      : object;

  const given = contents.data.find(isCall) ?? contents.data[0] ?? contents.find(isCall);
  if (given) return unwrap(given);
  const plain = plainInput(contents, tool);
  if (plain) return plain;
  const stray = contents.find(() => true);
  if (stray) return unwrap(stray);
  // Text that no field can take may hold wishes that a call without it would ignore.
  return contents.text === undefined || Object.keys(fields).length === 0 ? {} : undefined;
}

/** An object made of the tool's own fields, or else the text as its one string. */
function plainInput(contents: Contents, { inputSchema }: ToolInfo): JsonObject | undefined {
  const fields = propertiesOf(inputSchema);
  const fitting = contents.find((object) => hasOnly(object, fields));
  if (fitting) return fitting;
  const field = soleString(inputSchema);
  const { text } = contents;
  return field !== undefined && text !== undefined ? { [field]: text } : undefined;
}
