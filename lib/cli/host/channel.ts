import type { Socket } from "node:net";
import { createInterface } from "node:readline";

/** Exchanges lines of JSON over a socket, and returns the function that sends one. Its `close` event reports any error. */
export function openChannel<Incoming, Outgoing>(
  socket: Socket,
  receive: (message: Incoming) => void,
): (message: Outgoing) => void {
  createInterface({ input: socket })
    .on("line", (line) => receive(JSON.parse(line)))
    .on("error", () => {});
  socket.on("error", () => {});
  return (message) => void socket.write(`${JSON.stringify(message)}\n`);
}
