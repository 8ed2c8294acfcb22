import type { Database } from './database.js';
import type { Parameter } from './statement.js';

type NewRow = [Parameter, Parameter, Parameter];

/** Rows for a table of three columns, written many to a statement, since a call into libsql costs as much as a row. */
export class Inserts {
  private values: Parameter[] = [];
  private readonly statements;

  constructor(database: Database, table: string) {
    this.statements = [16, 4, 1].map((rows) => ({
      size: rows * 3,
      insert: database.prepare(`INSERT INTO ${table} VALUES ${Array(rows).fill('(?, ?, ?)').join()}`),
    }));
  }

  add(...row: NewRow): void {
    this.values.push(...row);
  }

  save(): void {
    const { values } = this;
    this.forget();
    let next = 0;
    for (const { size, insert } of this.statements) {
      for (; next + size <= values.length; next += size) insert.run(...values.slice(next, next + size));
    }
  }

  forget(): void {
    this.values = [];
  }
}
