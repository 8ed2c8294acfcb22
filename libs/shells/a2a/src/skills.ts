import { perView, type ToolInfo, type View } from 'tercet/shell';

/** The `task_*` tools are not skills: A2A has operations of its own for what they do. */
export const skillsOf = perView((view): readonly ToolInfo[] => view.tools.filter(({ builtin }) => !builtin));

export function findSkill(view: View, name: string): ToolInfo | undefined {
  const found = view.find(name);
  return found?.kind === 'tool' && !found.builtin ? found : undefined;
}
