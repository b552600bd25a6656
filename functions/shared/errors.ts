/** One failed batch can hold thousands of errors, and a chain of causes can be circular. */
const MAX_INNER_ERRORS = 5;
const MAX_DEPTH = 4;

/** Returns what the log shows of an error, with its `cause` and, for an AggregateError, its first `errors`. */
export function withInnerErrors(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error)) return error;
  const { name, message, stack, cause } = error;
  if (depth === MAX_DEPTH) return { name, message };
  const inner = (one: unknown): unknown => withInnerErrors(one, depth + 1);
  return {
    ...error,
    name,
    message,
    stack,
    cause: inner(cause),
    ...(error instanceof AggregateError && {
      errorCount: error.errors.length,
      errors: error.errors.slice(0, MAX_INNER_ERRORS).map(inner),
    }),
  };
}

/** Lambda and Step Functions show only an error's message, which is empty in an AggregateError from `pMap`. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (error.message || !(error instanceof AggregateError)) return error.message;
  const [first, ...others] = error.errors;
  return messageOf(first) + (others.length > 0 ? ` (and ${others.length} more)` : "");
}
