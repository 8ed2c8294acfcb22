import { encodeJson, propertiesOf, type Json, type JsonObject, type ToolInfo, type View } from 'tercet/shell';
import { findSkill, skillsOf } from '../skills.js';
import { hasOnlyKeysOf, singleStringField, type MessageContent } from './message-content.js';

/** The call that a message asks for. With no `input`, the message does not say enough to make one. */
export interface SkillSelection {
  readonly skill?: string;
  readonly input?: Json;
}

export interface Hints {
  /** The skill that the URL or the metadata names. */
  readonly named?: string;
  readonly defaultSkill?: string;
}

/** Picks the tool and its input, in the order that docs/reference/a2a.md gives. It never guesses. */
export function selectSkill(
  content: MessageContent,
  view: View,
  { named, defaultSkill }: Hints,
): SkillSelection {
  if (named !== undefined) return { skill: named, input: inputForNamedSkill(content, view, named) };

  const call = content.find(isCall);
  if (call) return { skill: call.skill as string, input: call.input ?? {} };

  const skills = skillsOf(view);
  const tool = skills.length === 1 ? skills[0] : findSkill(view, defaultSkill ?? '');
  const input = tool && inferInput(content, tool);
  return tool && input ? { skill: tool.name, input } : {};
}

/** For a message that chooses no skill. */
export function selectAssistant(content: MessageContent, view: View): SkillSelection {
  const tool = findSkill(view, 'assistant');
  const input = tool?.usesCallerTools && inferInput(content, tool);
  return input ? { skill: tool.name, input } : {};
}

/** An object with other keys and no `input` is ordinary data that happens to have a field called `skill`. */
export function isCall(object: JsonObject): boolean {
  return typeof object.skill === 'string' && ('input' in object || Object.keys(object).length === 1);
}

function inputForNamedSkill(content: MessageContent, view: View, name: string): Json | undefined {
  const tool = findSkill(view, name);
  if (!tool) return {};
  const fields = propertiesOf(tool.inputSchema);
  const unwrap = (object: JsonObject) =>
    (isCall(object) || hasOnlyKeysOf(object, { input: true })) && !hasOnlyKeysOf(object, fields)
      ? (object.input ?? {})
      : object;

  const given = content.data.find(isCall) ?? content.data[0] ?? content.find(isCall);
  if (given) return unwrap(given);
  const inferred = inferInput(content, tool);
  if (inferred) return inferred;
  const anyObject = content.find(() => true);
  if (anyObject) return unwrap(anyObject);
  // Text that fits no field may hold instructions. Ask for the input, since calling without it would ignore them.
  return content.text === undefined || Object.keys(fields).length === 0 ? {} : undefined;
}

/** An object made of the tool's own fields, or else the text as its one string. */
function inferInput(
  content: MessageContent,
  { inputSchema, usesCallerTools }: ToolInfo,
): JsonObject | undefined {
  const fields = propertiesOf(inputSchema);
  const fits = (object: JsonObject) => hasOnlyKeysOf(object, fields);
  // To an assistant, JSON in the text is part of the request, and so is other data.
  const matching = usesCallerTools ? content.data.find(fits) : content.find(fits);
  if (matching) return matching;
  const field = singleStringField(inputSchema);
  const data = usesCallerTools ? content.data.toReversed().map((object) => encodeJson(object)) : [];
  const text = [content.text ?? [], data].flat().join('\n');
  return field !== undefined && text ? { [field]: text } : undefined;
}
