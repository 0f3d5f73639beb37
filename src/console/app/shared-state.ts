import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component. Those that `use` it are drawn again when it changes. */
export interface Shared<T> {
  get(): T;
  set(value: T): void;
  use(): T;
}

export function shared<T>(value: T): Shared<T> {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    use() {
      const [, show] = useState(value);
      useLayoutEffect(() => {
        const listener = (): void => show(() => value);
        listeners.add(listener);
        listener();
        return () => void listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
