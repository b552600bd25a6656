import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

const newSecret = (): string => randomBytes(24).toString("base64url");
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
const isSame = (given: string | null | undefined, wanted: string): boolean =>
  timingSafeEqual(digest(given ?? ""), digest(wanted));

/**
 * A browser sends a cookie to every port of a host, so the cookie opens only the page's own files. Data needs
 * the secret itself, which the page keeps in its origin's storage and sends in a header.
 */
export class Guard {
  readonly secret = newSecret();
  /**
   * The ticket is traded once for the secret. Other users can read a browser's command line, so only the
   * ticket goes there.
   */
  readonly ticket = newSecret();
  private isTicketUsed = false;
  private readonly cookiePair: string;
  private readonly hosts: string[];

  constructor(port: number) {
    this.cookiePair = `drover-console-${port}=${newSecret()}`;
    this.hosts = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${port}`).host);
  }

  get cookie(): string {
    return `${this.cookiePair}; Path=/; HttpOnly; SameSite=Lax`;
  }

  isOwnSite({ host = "", origin }: IncomingHttpHeaders): boolean {
    return this.hosts.includes(host) && (origin === undefined || origin === `http://${host}`);
  }

  isSecret(given: string | null | undefined): boolean {
    return isSame(given, this.secret);
  }

  takeTicket(given: string | null): boolean {
    if (this.isTicketUsed || !isSame(given, this.ticket)) return false;
    this.isTicketUsed = true;
    return true;
  }

  mayReadFiles({ cookie = "" }: IncomingHttpHeaders): boolean {
    return cookie.split(/;\s*/).some((pair) => isSame(pair, this.cookiePair));
  }

  mayCall({ authorization }: IncomingHttpHeaders): boolean {
    return isSame(authorization, `Bearer ${this.secret}`);
  }
}
