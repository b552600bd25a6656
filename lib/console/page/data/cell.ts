import { useLayoutEffect, useState } from "preact/hooks";

/** Holds a value that lives outside any view, and tells its listeners when the value changes. */
export class Cell<Value> {
  private readonly listeners = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  /** Returns the function that stops listening. */
  listen(listener: (value: Value) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, setValue] = useState(cell.value);
  useLayoutEffect(() => cell.listen(setValue), [cell]);
  return cell.value;
}
