interface Linked {
  name: string;
  dependsOn: string[];
}

export interface Place {
  column: number;
  row: number;
}

/** Puts each group to the right of its parents, in the free row that is nearest to theirs. */
export function layOut(groups: Linked[]): Map<string, Place> {
  const parents = new Map(groups.map(({ name, dependsOn }) => [name, dependsOn]));
  const places = new Map<string, Place>();
  const taken = new Set<string>();
  const place = (name: string): Place => {
    const known = places.get(name);
    if (known) return known;
    const before = (parents.get(name) ?? []).filter((parent) => parents.has(parent)).map(place);
    const column = Math.max(0, ...before.map((parent) => parent.column + 1));
    let row = Math.floor(before.reduce((sum, parent) => sum + parent.row, 0) / (before.length || 1));
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    places.set(name, { column, row });
    return { column, row };
  };
  for (const { name } of groups) place(name);
  return places;
}
