import { expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import "../faults/world/stack.js";

// These read the environment that the import above has set.
const { handle } = await import("../../functions/shared/handler.js");
const { telemetry } = await import("../../functions/shared/telemetry.js");

async function logOf(act: () => unknown) {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  await act();
  return JSON.parse(String(write.mock.calls.at(-1)![0]));
}

it("logs the errors inside a failed batch, and gives the failure the first one's message", async () => {
  const refusal = new Error("The write failed", {
    cause: new RangeError("Item size has exceeded the maximum"),
  });
  const failure = new AggregateError([
    new AggregateError([refusal]),
    ...Array(999).fill(new Error("Throttled")),
  ]);
  const handler = handle(z.unknown(), () => Promise.reject(failure));

  const { error } = await logOf(() =>
    expect(handler({}, { functionName: "f" } as never)).rejects.toThrow("The write failed (and 999 more)"),
  );
  expect(error.errors[0].errors[0].cause).toMatchObject({
    name: "RangeError",
    message: "Item size has exceeded the maximum",
  });
  expect([error.errorCount, error.errors.length]).toEqual([1000, 5]);
});

it("logs the causes of a warning's error, even if they are circular", async () => {
  const error = new Error("outer");
  error.cause = new AggregateError([error], "inner");
  const logged = await logOf(() => telemetry.warn("It failed", { error }));
  expect(logged.error.cause).toMatchObject({ message: "inner", errors: [{ message: "outer" }] });
});
