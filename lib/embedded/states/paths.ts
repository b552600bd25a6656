/** This error ends an execution, whatever its Retry and Catch say. */
export class FatalError extends Error {
  constructor(
    override readonly name: string,
    cause: string,
  ) {
    super(cause);
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns the value at a path. `$…` reads the data, and `$$…` reads the context object. */
export function readPath(path: string, data: unknown, context?: unknown): unknown {
  const [root, ...keys] = path.split(".");
  return keys.reduce(
    (value, key) => {
      if (isObject(value) && Object.hasOwn(value, key)) return value[key];
      throw new FatalError("States.Runtime", `The JSONPath '${path}' could not be found in the input.`);
    },
    root === "$$" ? context : data,
  );
}

/** Applies a ResultPath, and returns a copy of the data with the result at that path. */
export function placeResult(path: string | null, data: unknown, result: unknown): unknown {
  const place = (parent: unknown, [key, ...rest]: string[]): unknown => {
    if (key === undefined) return result;
    if (!isObject(parent)) {
      throw new FatalError(
        "States.ResultPathMatchFailure",
        `Unable to apply the ResultPath '${path}' to the input.`,
      );
    }
    return { ...parent, [key]: place(Object.hasOwn(parent, key) ? parent[key] : {}, rest) };
  };
  return path === null ? data : place(data, path.split(".").slice(1));
}

/** Fills in a Parameters template: each key that ends in `.$` takes the value at its path. */
export function fillTemplate(template: unknown, data: unknown, context: unknown): unknown {
  if (Array.isArray(template)) return template.map((entry) => fillTemplate(entry, data, context));
  if (!isObject(template)) return template;
  return Object.fromEntries(
    Object.entries(template).map(([key, value]) =>
      key.endsWith(".$")
        ? [key.slice(0, -2), readPath(String(value), data, context)]
        : [key, fillTemplate(value, data, context)],
    ),
  );
}
