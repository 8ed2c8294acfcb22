import { ToolError, type JsonObject } from '#core';

/** Fills in a resource template. No value can lead out of the part of the server that the template stands for. */
export function expand(template: string, variables: JsonObject): string {
  return template.replace(/\{(\+?)(\w+)\}/g, (_expression, spans: string, name: string) => {
    const value = variables[name] as string;
    if (value.split(/[/\\]/).includes('..')) throw new ToolError(`The value of "${name}" may not hold "..".`);
    return (spans ? value.split('/') : [value]).map(encodeURIComponent).join('/');
  });
}
