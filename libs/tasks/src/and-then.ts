/** `then` for a value that is seldom a promise. Each promise is costly while an `AsyncLocalStorage` is in use. */
export function andThen<T, U>(value: T | Promise<T>, next: (value: T) => U | Promise<U>): U | Promise<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}
