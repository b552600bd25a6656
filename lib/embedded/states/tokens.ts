import { ServiceError } from "../errors.js";

// A token is as long as the real service's, because the table is billed for the tokens that it stores.
const TOKEN_LENGTH = 1024;

export function makeNonce(random: () => number): string {
  return [random(), random()].map((draw) => Math.floor(draw * 2 ** 48).toString(36)).join("");
}

/** A token names its execution, so that it needs no index and a closed one is still recognised. */
export function makeToken(executionArn: string, nonce: string): string {
  const token = Buffer.alloc((TOKEN_LENGTH / 4) * 3);
  token.write(`${executionArn} ${nonce} `);
  return token.toString("base64");
}

export function readToken(token: string): { executionArn: string; nonce: string } {
  const [executionArn, nonce] = Buffer.from(token, "base64").toString().split(" ");
  if (!executionArn || !nonce || makeToken(executionArn, nonce) !== token) {
    throw new ServiceError("InvalidToken", "Invalid Token: 'Invalid token'");
  }
  return { executionArn, nonce };
}
