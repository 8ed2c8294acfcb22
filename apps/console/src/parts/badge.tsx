import type { ReactNode } from 'react';
import type { TaskState } from '#core';
import { STATES, type Tone } from '../data/answers.js';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** A word with a dot of its colour. */
export function Status({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`status ${tone}`}>{children}</span>;
}

export function TaskStatus({ state }: { state: TaskState }) {
  return <Status tone={STATES[state].tone}>{STATES[state].label}</Status>;
}
