// dynalite's server accepts any caller and crashes on a disk error, so its actions are called directly, over
// Drover's own storage. Only this file knows dynalite's internals, and its version is pinned.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import type { Range } from "../disk/database.js";
import type { Item, StoredItems } from "../disk/items.js";
import { ServiceError } from "../errors.js";

export interface Table {
  description: object;
  items: StoredItems;
}

type Json = Record<string, unknown>;
type Callback = (error?: unknown, value?: unknown) => void;

interface Action {
  run(store: object, input: Json, done: Callback): void;
  types: object;
  custom: unknown;
  checkTypes(input: Json, types: object): Json;
  checkValidations(input: Json, types: object, custom: unknown, store: object): void;
}

const load = createRequire(import.meta.url);
const actions = new Map<string, Action>();
const OPTIONS = { maxItemSize: 400 * 1024 };

export function itemSize(item: Item): number {
  return (load("dynalite/db") as { itemSize(item: Item): number }).itemSize(item);
}

/** Runs one operation. `onItem` is called for each key that it reads or writes, with the item at that key. */
export async function runAction(
  operation: string,
  input: Json,
  tables: Map<string, Table>,
  onItem?: (key: string, item: Item | undefined) => void,
): Promise<Json> {
  const { run, types, custom, checkTypes, checkValidations } = actionFor(operation);
  const store = {
    options: OPTIONS,
    getTable(name: string, ...rest: unknown[]): void {
      const done = rest.at(-1) as Callback;
      const table = tables.get(name);
      if (table) done(null, table.description);
      else
        done(
          new ServiceError(
            "ResourceNotFoundException",
            `Requested resource not found: Table: ${name} not found`,
          ),
        );
    },
    getItemDb: (name: string) => itemDb((tables.get(name) as Table).items, onItem),
  };
  try {
    const checked = checkTypes(input, types);
    checkValidations(checked, types, custom, store);
    return await new Promise((resolve, reject) => {
      run(store, checked, (error, output) => (error ? reject(error) : resolve(output as Json)));
    });
  } catch (error) {
    const { body } = error as { body?: { __type: string; message?: string; Message?: string } };
    throw body
      ? new ServiceError(body.__type.replace(/^.*#/, ""), body.message ?? body.Message ?? "")
      : error;
  }
}

function actionFor(operation: string): Action {
  const file = operation.replace(/^./, (initial) => initial.toLowerCase());
  const action: Action = actions.get(file) ?? {
    ...load("dynalite/validations"),
    ...load(`dynalite/validations/${file}`),
    run: load(`dynalite/actions/${file}`),
  };
  actions.set(file, action);
  return action;
}

function itemDb(items: StoredItems, onItem?: (key: string, item: Item | undefined) => void): object {
  return {
    // Reads and writes are synchronous, so nothing can come between an action's check and its write.
    lock: (_key: string, locked: (release: (done: Callback) => Callback) => void) => locked((done) => done),
    get(key: string, done: Callback): void {
      const item = items.get(key);
      onItem?.(key, item);
      done(null, item);
    },
    put(key: string, item: Item, done: Callback): void {
      items.put(key, item);
      onItem?.(key, item);
      done();
    },
    del(key: string, done: Callback): void {
      items.delete(key);
      done();
    },
    createValueStream: (range: Range) => Readable.from(items.values(range)),
  };
}
