// Builds what the package exports. The command and the tests do not need it, so only `npm run build` runs this.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist/library", { recursive: true, force: true });
// CommonJS serves `import` and `require` from one copy, so a class is the same class to both.
await build({
  entryPoints: { construct: "lib/infra/index.ts", client: "lib/client/index.ts" },
  outdir: "dist/library",
  bundle: true,
  platform: "node",
  target: "node20",
  external: ["aws-cdk-lib", "constructs", "zod"],
  define: { "import.meta.dirname": "__dirname" },
  keepNames: true,
  logLevel: "warning",
});
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "scripts/tsconfig.library.json"], {
  stdio: ["ignore", 2, 2],
});
writeFileSync("dist/library/package.json", '{ "type": "commonjs" }\n');
