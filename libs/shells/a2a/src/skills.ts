import { perView, searchTools, type ToolInfo, type View } from 'tercet/shell';

/** The `task_*` tools are not skills: A2A has operations of its own for what they do. */
export const skillsOf = perView((view): readonly ToolInfo[] => view.tools.filter(({ builtin }) => !builtin));

/** The skills that match a message's words, the best first. */
export async function matchSkills(view: View, text: string | undefined): Promise<ToolInfo[]> {
  return text === undefined ? [] : (await searchTools(view.tools, text)).filter(({ builtin }) => !builtin);
}

export function findSkill(view: View, name: string): ToolInfo | undefined {
  const found = view.find(name);
  return found?.kind === 'tool' && !found.builtin ? found : undefined;
}
