// Installs and builds whatever is missing or stale. It is plain JavaScript, because it runs before any install.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

const run = (command, ...args) => {
  // Standard output belongs to the command that follows.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
};

const { dependencies, devDependencies } = readJson("package.json");
const installed = Object.entries({ ...dependencies, ...devDependencies }).every(([name, version]) => {
  const manifest = join("node_modules", name, "package.json");
  return existsSync(join(root, manifest)) && readJson(manifest).version === version;
});
if (!installed) run("npm", "ci", "--include=dev", "--ignore-scripts");

const sources = ["bin", "functions", "lib", "scripts"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)),
);
// The template is the build's last output, so an interrupted build counts as stale.
const built = modified("dist/template.json");
if (["package.json", ...sources].some((path) => modified(path) >= built)) {
  run(process.execPath, "--import", "tsx", "scripts/build.ts");
}
