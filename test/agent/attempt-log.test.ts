import fc from "fast-check";
import { expect, it } from "vitest";
import { AttemptLog, HEAD_BYTES, TAIL_BYTES } from "../../lib/agent/attempt-log.js";

it("keeps exactly the start and the end, at their offsets, however the output is written and flushed", () => {
  const source = Buffer.from(Array.from({ length: 300_000 }, (_, line) => line).join("\n"));
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 0, max: 150_000 }), { maxLength: 12 }), (writes) => {
      const log = new AttemptLog(0);
      let length = 0;
      const chunks = writes.flatMap((size, turn) => {
        log.append(source.subarray(length, length + size));
        length += size;
        return log.takeDue(turn * 3000);
      });
      chunks.push(...log.takeAll());
      const decoded = chunks.map((chunk) => ({ ...chunk, data: Buffer.from(chunk.data, "base64") }));
      for (const { offset, data } of decoded)
        expect(data.equals(source.subarray(offset, offset + data.length))).toBe(true);
      const head = decoded.filter(({ tail }) => !tail).reduce((sum, { data }) => sum + data.length, 0);
      const tail = decoded.findLast((chunk) => chunk.tail);
      expect(head).toBe(Math.min(length, HEAD_BYTES));
      expect(tail && [tail.offset, tail.offset + tail.data.length]).toEqual(
        length > HEAD_BYTES ? [Math.max(HEAD_BYTES, length - TAIL_BYTES), length] : undefined,
      );
    }),
    { numRuns: 50 },
  );
});

it("flushes a line a second at once at first, and about once a minute after an hour", () => {
  const log = new AttemptLog(0);
  const flushed = Array.from({ length: 3600 }, (_, second) => {
    log.append(Buffer.from("tick\n"));
    return log.takeDue(second * 1000).length;
  });
  expect(flushed.slice(0, 5)).toEqual([1, 1, 1, 1, 1]);
  expect(flushed.slice(-600).filter(Boolean)).toHaveLength(10);
});
