import { expect, it } from "vitest";
import { findScope } from "../../lib/scheduler/api/lookup.js";
import type { Services } from "../../lib/scheduler/core/services.js";

const groups = ["chr:1", "a", "a:1"].map((name) => ({ name, tasks: 2 }));
const jobs = { getUnexpired: async (id: string) => ({ id }), spec: async () => ({ groups }) };
const services = { store: { jobs } } as unknown as Services;

it.each([
  ["chr", 1, { group: 0 }],
  ["chr:1", 1, { group: 0, index: 1 }],
  ["a", 1, { group: 1, index: 1 }],
])("reads %s:%i as a task if it can be one, and else as a group", async (group, index, scope) => {
  expect((await findScope(services, { job: "3f2a", group, index })).scope).toEqual(scope);
});
