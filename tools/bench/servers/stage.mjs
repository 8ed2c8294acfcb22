import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Process } from './process.mjs';

/** The folder and the processes of one sample. Each sample has its own, so none inherits a heap or a store. */
export class Stage {
  folder = mkdtempSync(join(tmpdir(), 'tercet-bench-'));
  #processes = [];
  #remove = () => rmSync(this.folder, { recursive: true, force: true });

  constructor() {
    process.on('exit', this.#remove);
  }

  launch(command, options) {
    const launched = new Process(command, { folder: this.folder, ...options });
    this.#processes.push(launched);
    return launched;
  }

  cpuMicroseconds() {
    return this.#processes.reduce((sum, each) => sum + each.cpuMicroseconds(), 0);
  }

  residentMegabytes() {
    return this.#processes.reduce((sum, each) => sum + each.residentMegabytes(), 0);
  }

  async clear() {
    await Promise.all(this.#processes.map((each) => each.stop()));
    process.off('exit', this.#remove);
    this.#remove();
  }
}
