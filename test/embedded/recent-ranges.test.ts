import fc from "fast-check";
import { expect, it } from "vitest";
import { RecentRanges } from "../../lib/embedded/disk/recent-ranges.js";

function onDisk() {
  const disk = new Map<string, string>();
  const between = ({ gt = "", lt = "~", reverse = false }) => {
    const entries = [...disk].filter(([key]) => key > gt && key < lt).sort(([a], [b]) => (a < b ? -1 : 1));
    return reverse ? entries.reverse() : entries;
  };
  let reads = 0;
  const ranges = new RecentRanges(async function* (range) {
    reads++;
    yield* between(range);
  });
  const write = (key: string, value: string | undefined) => {
    if (value === undefined) disk.delete(key);
    else disk.set(key, value);
    ranges.changed(key, value);
  };
  const read = async (range: object) => {
    const values = [];
    for await (const value of ranges.values(range)) values.push(value);
    return values;
  };
  return { ranges, between, write, read, reads: () => reads };
}

it("reads a range from disk once, and follows its changes", async () => {
  const { write, read, reads } = onDisk();
  write("b", "1");
  await read({ gt: "a", lt: "d" });
  write("c", "2");
  write("b", undefined);
  write("e", "3");
  expect(await read({ gt: "a", lt: "d" })).toEqual(["2"]);
  expect(reads()).toBe(1);
});

it("agrees with the disk, whatever was written during a read or however early it stopped", async () => {
  const key = fc.constantFrom(..."abcdefgh");
  const range = fc.record({
    gt: fc.constantFrom("", "b"),
    lt: fc.constantFrom("f", "~"),
    reverse: fc.boolean(),
  });
  const writes = fc.array(fc.tuple(key, fc.option(fc.string({ minLength: 1 }), { nil: undefined })));
  const steps = fc.array(fc.record({ range, writes, finish: fc.boolean() }));
  await fc.assert(
    fc.asyncProperty(steps, async (all) => {
      const { ranges, between, write, read } = onDisk();
      for (const step of all) {
        const reading = ranges.values(step.range);
        await reading.next();
        for (const [name, value] of step.writes) write(name, value);
        if (step.finish) while (!(await reading.next()).done);
        else await reading.return(undefined);
        expect(await read(step.range)).toEqual(between(step.range).map(([, value]) => value));
      }
    }),
  );
});
