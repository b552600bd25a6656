/** @module-tag long */
import { expect, it, onTestFinished } from "vitest";
import { LINK_FROM_BYTES } from "../../lib/staging/disk.js";
import { sandbox } from "../support/drover.js";
import { hasPodman, setUpPodman } from "../support/podman.js";
import { node } from "../support/served.js";

it.skipIf(!hasPodman)(
  "a container works in its private folder, and can reach no file of the node",
  async () => {
    const podman = await setUpPodman();
    onTestFinished(() => podman.remove());
    const box = sandbox({
      clusters: [{ name: "local", backend: { type: "agents", containers: true } }],
      localNodes: [node("n1", 2)],
    });
    Object.assign(box.env, podman.env);
    box.write("small", "small\n");
    box.write("big, a:b", "x".repeat(LINK_FROM_BYTES));
    const command = 'echo >>"big, a:b" || true; wc -c <"big, a:b" >out/size; ln -s "$PWD/small" out/link';
    const { json } = await box.run({
      defaults: { image: podman.image },
      groups: [
        { name: "works", command, inputs: ["small", "big*"], outputs: ["out/"] },
        { name: "links", command: `ln -s ${box.write("secret", "")} leak`, outputs: ["leak"] },
      ],
    });
    expect(json.tasks).toMatchObject([
      { state: "succeeded" },
      { reason: "the output leak is a link out of the container's private folder" },
    ]);
    expect([box.read("big, a:b").length, box.read("out/link")]).toEqual([LINK_FROM_BYTES, "small\n"]);
    expect(Number(box.read("out/size"))).toBeGreaterThanOrEqual(LINK_FROM_BYTES);
  },
);
