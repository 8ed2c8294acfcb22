import type Libsql from 'libsql';

/** libsql aborts the process when it is given a boolean or a buffer. */
export type Parameter = string | number | null;

export interface Statement<Columns> {
  run(...parameters: Parameter[]): Libsql.RunResult;
  get(...parameters: Parameter[]): Columns | undefined;
  all(...parameters: Parameter[]): Columns[];
}

/** A prepared statement whose rows are arrays. */
export function prepare<Columns>(connection: Libsql.Database, sql: string): Statement<Columns> {
  const statement = connection.prepare<[Parameter[]]>(sql);
  if (statement.reader) statement.raw();
  const all = (...parameters: Parameter[]) => statement.all(parameters) as Columns[];
  // After a failure, libsql's `get` ignores its parameters and runs with the last ones. `all` resets them.
  let failed = false;
  return {
    all,
    run: (...parameters) => statement.run(parameters),
    get: (...parameters) => {
      const reset = failed;
      failed = true;
      const row = reset ? all(...parameters)[0] : (statement.get(parameters) as Columns | undefined);
      failed = false;
      return row;
    },
  };
}
