import { messageOf } from '#core';
import { printLines } from '../terminal.js';

/** What a check says of a layer that works. It throws for one that does not. */
export interface Finding {
  readonly text: string;
  readonly warnings?: readonly (string | false)[];
}

/** Prints each layer's verdict as it comes, since a layer that hangs is then the one after the last line. */
export class Report {
  private readonly failed: string[] = [];

  /** Resolves to what the check found, or to nothing if it failed. */
  async check<T extends Finding>(layer: string, look: () => Promise<T>): Promise<T | undefined> {
    try {
      const found = await look();
      const warnings = (found.warnings ?? []).filter((warning) => warning !== false);
      print(warnings.length > 0 ? 'warn' : 'ok', layer, [found.text, ...warnings].join('\n'));
      return found;
    } catch (error) {
      this.failed.push(layer);
      print('FAIL', layer, messageOf(error));
      return undefined;
    }
  }

  skip(layer: string, why: string): void {
    print('skip', layer, why);
  }

  /** Prints the conclusion, and returns whether all is well. */
  conclude(): boolean {
    const [first] = this.failed;
    printLines(first ? `\nThe first layer that fails is: ${first}.` : '\nNo layer fails.');
    return !first;
  }
}

function print(verdict: string, layer: string, text: string): void {
  const margin = `${verdict.padEnd(6)}${layer.padEnd(14)} `;
  printLines(margin + text.replaceAll('\n', `\n${' '.repeat(margin.length)}`));
}
