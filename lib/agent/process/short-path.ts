import { lstatSync, lutimesSync, readlinkSync, rmSync, symlinkSync } from "node:fs";

/** Cleaners of /tmp remove what has not been touched for some days. */
const REFRESH_MS = 3_600_000;

/**
 * Gives a folder a short second name, through a link in /tmp. Programs make Unix sockets in TMPDIR, and a socket's
 * path may have only about 100 bytes. The files themselves stay on the disk that the node offers.
 */
export class ShortPath {
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly folder: string,
    private readonly link: string,
  ) {}

  /** Returns the short form of a path inside the folder, or the path itself if the link cannot be made. */
  shorten(path: string): string {
    if (this.folder.length <= this.link.length || !this.refresh()) return path;
    this.timer ??= setInterval(() => this.refresh(), REFRESH_MS).unref();
    return this.link + path.slice(this.folder.length);
  }

  close(): void {
    clearInterval(this.timer);
    if (this.timer && this.refresh()) rmSync(this.link);
  }

  /** Makes or touches the link. Returns false if that fails, or if the name belongs to someone else. */
  private refresh(): boolean {
    try {
      const found = lstatSync(this.link, { throwIfNoEntry: false });
      if (!found) symlinkSync(this.folder, this.link);
      else if (found.uid !== process.getuid?.() || readlinkSync(this.link) !== this.folder) return false;
      lutimesSync(this.link, new Date(), new Date());
      return true;
    } catch {
      return false;
    }
  }
}
