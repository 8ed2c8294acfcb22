import type Libsql from 'libsql';

/** libsql aborts the process when it is given a boolean or a buffer. */
export type Parameter = string | number | null;

/** Use only one of these on a statement: in libsql, each leaves it in a state that `get` does not expect. */
export interface Statement<Columns> {
  run(...parameters: Parameter[]): Libsql.RunResult;
  get(...parameters: Parameter[]): Columns | undefined;
  all(...parameters: Parameter[]): Columns[];
}

/** A prepared statement whose rows are arrays. */
export function prepare<Columns>(connection: Libsql.Database, sql: string): Statement<Columns> {
  let statement = compile(connection, sql);
  // After a failure, libsql's `get` ignores its parameters and runs with the last ones.
  let failed = false;
  return {
    run: (...parameters) => statement.run(parameters),
    all: (...parameters) => statement.all(parameters) as Columns[],
    get: (...parameters) => {
      if (failed) statement = compile(connection, sql);
      failed = true;
      const row = statement.get(parameters) as Columns | undefined;
      failed = false;
      return row;
    },
  };
}

function compile(connection: Libsql.Database, sql: string): Libsql.Statement<[Parameter[]]> {
  const statement = connection.prepare<[Parameter[]]>(sql);
  return statement.reader ? statement.raw() : statement;
}
