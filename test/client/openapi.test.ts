import { expect, it } from "vitest";
import { openApiDocument } from "../../lib/client/openapi.js";
import { ROUTES } from "../../lib/model/routes.js";

const { paths } = JSON.parse(JSON.stringify(openApiDocument("1.0.0")));

it("describes every route, with a parameter for each part of its path", () => {
  for (const [name, { role, path, method }] of Object.entries(ROUTES)) {
    const { operationId, parameters } = paths[`/${role}${path}`][method.toLowerCase()];
    const inPath = parameters
      .filter((one) => one.in === "path" && one.required)
      .map((one) => `{${one.name}}`);
    expect([operationId, inPath]).toEqual([name, path.match(/\{\w+\}/g) ?? []]);
  }
});

it("puts the other fields in a GET's query, and otherwise in the body", () => {
  const query = paths["/user/jobs/{job}/why"].get.parameters.filter((one) => one.in === "query");
  const { schema } = paths["/admin/jobs/{job}/retry"].post.requestBody.content["application/json"];
  expect(query.map(({ name }) => name)).toEqual(["group", "index", "offset"]);
  expect(Object.keys(schema.properties)).toEqual([
    "group",
    "index",
    "resources",
    "callerEnv",
    "sources",
    "dryRun",
  ]);
});
