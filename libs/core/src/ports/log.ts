interface LogMethod {
  (message: string): void;
  /** Put an error under `err`. */
  (fields: object, message: string): void;
}

export interface Log {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Log;
}
